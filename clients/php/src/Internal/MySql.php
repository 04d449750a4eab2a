<?php

declare(strict_types=1);

namespace Semel\Internal;

use PDOException;
use Semel\Exception\SemelException;

/**
 * MySQL and MariaDB.
 *
 * @internal
 */
final class MySql extends Dialect
{
    public function name(): string
    {
        return 'mysql';
    }

    public function prefix(): string
    {
        return 'semel_';
    }

    /**
     * The procedures take UTF-8, whatever the connection's character set. Base64 also keeps the largest payload within
     * a packet of 16 MiB, which the escaping of an emulated prepare might not.
     */
    public function call(string $name, array $arguments): array
    {
        $places = implode(', ', array_fill(0, count($arguments), 'FROM_BASE64(?)'));
        $encode = fn (?string $argument): ?string => $argument === null ? null : base64_encode($argument);
        return ["CALL semel_$name($places)", array_map($encode, $arguments)];
    }

    public function refusal(PDOException $error): ?SemelException
    {
        return Errors::bySqlstate(...Errors::diagnose($error));
    }

    public function deadlockEndsTransaction(): bool
    {
        return true;
    }

    /** This is for a write that was forbidden. */
    public function sqlstateOfGuard(): string
    {
        return '25006';
    }

    public function makeReadOnly(): string
    {
        return 'START TRANSACTION READ ONLY';
    }

    public function listTables(): string
    {
        return "SELECT table_name FROM information_schema.tables
                WHERE table_schema = DATABASE() AND LEFT(table_name, 6) = 'semel_'";
    }

    public function findClaim(): string
    {
        return "SELECT 1 FROM information_schema.routines
                WHERE routine_schema = DATABASE() AND routine_name = 'semel_claim'";
    }

    public function listQueued(): string
    {
        return "SELECT r.`key`, p.body FROM semel_records r JOIN semel_payloads p ON p.record = r.seq
                WHERE r.destination = ? AND r.state IN ('queued', 'waiting') ORDER BY r.seq";
    }

    /** `DELIMITER` is a command of the command-line client, and PDO may take only one statement at a time. */
    public function split(string $script): array
    {
        [$statements, $statement, $delimiter] = [[], '', ';'];
        foreach (array_map(rtrim(...), explode("\n", $script)) as $line) {
            if (str_starts_with($line, 'DELIMITER ')) {
                $delimiter = substr($line, strlen('DELIMITER '));
            } elseif (str_starts_with(ltrim($line), '--')) {
                continue;
            } elseif (str_ends_with($line, $delimiter)) {
                $statements[] = ltrim($statement . substr($line, 0, -strlen($delimiter)));
                $statement = '';
            } else {
                $statement .= "$line\n";
            }
        }
        return $statements;
    }
}
