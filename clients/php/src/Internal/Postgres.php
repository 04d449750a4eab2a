<?php

declare(strict_types=1);

namespace Semel\Internal;

use PDOException;
use Semel\Exception\SemelException;

/** @internal */
final class Postgres extends Dialect
{
    private const DATA_EXCEPTIONS = '22';
    private const CALLS = [
        'claim' => 'SELECT first::int, result::text
                    FROM semel.claim(?, ?::text, ?, ?::jsonb, ?::jsonb, semel._seconds(?))',
        'finish' => 'SELECT semel.finish(?, ?::text, ?, ?::jsonb)',
        'forget' => 'SELECT semel.forget(?, ?::text, ?)::int',
        'bind' => 'SELECT semel.bind(?, ?, ?::text)',
        'unbind' => 'SELECT semel.unbind(?, ?, ?::text)::int',
        'send' => 'SELECT semel.send(?, ?, ?::jsonb, semel._seconds(?), ?::jsonb, ?, ?)::int',
        'cancel' => 'SELECT semel.cancel(?, ?)',
        'reschedule' => 'SELECT semel.reschedule(?, ?, to_timestamp(?))',
    ];

    public function name(): string
    {
        return 'postgres';
    }

    public function prefix(): string
    {
        return 'semel.';
    }

    public function call(string $name, array $arguments): array
    {
        return [self::CALLS[$name], $arguments];
    }

    public function refusal(PDOException $error): ?SemelException
    {
        [$sqlstate, $report] = Errors::diagnose($error);
        // The report is a severity and a message, and then lines of detail that may quote the arguments.
        $message = preg_match('/:  (.*)/', $report, $found) === 1 ? $found[1] : '';
        return Errors::bySqlstate(str_starts_with($sqlstate, self::DATA_EXCEPTIONS) ? 'SE001' : $sqlstate, $message);
    }

    public function deadlockEndsTransaction(): bool
    {
        return false;
    }

    /** This is for the commit of an unfinished claim. */
    public function sqlstateOfGuard(): string
    {
        return 'SE003';
    }

    public function makeReadOnly(): string
    {
        return 'SET TRANSACTION READ ONLY';
    }

    public function listTables(): string
    {
        return "SELECT 'semel.' || tablename FROM pg_tables WHERE schemaname = 'semel'";
    }

    public function findClaim(): string
    {
        return "SELECT 1 FROM pg_proc WHERE pronamespace = 'semel'::regnamespace AND proname = 'claim'";
    }

    public function listQueued(): string
    {
        return "SELECT r.key, convert_from(p.body, 'UTF8')
                FROM semel.records r JOIN semel.payloads p ON p.record = r.seq
                WHERE r.destination = ? AND r.state IN ('queued', 'waiting') ORDER BY r.seq";
    }

    public function split(string $script): array
    {
        return [$script];
    }
}
