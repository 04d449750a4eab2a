<?php

declare(strict_types=1);

namespace Semel\Internal;

use LogicException;
use PDO;
use PDOException;
use Semel\Exception\SemelException;

/**
 * What differs between databases.
 *
 * @internal
 */
abstract class Dialect
{
    public static function of(PDO $pdo): self
    {
        $driver = $pdo->getAttribute(PDO::ATTR_DRIVER_NAME);
        return match ($driver) {
            'pgsql' => new Postgres(),
            'mysql' => new MySql(),
            default => throw new LogicException(
                "Semel's library works on PostgreSQL, MySQL and MariaDB, and this connection is to "
                    . print_r($driver, true),
            ),
        };
    }

    /** Gives the name that Semel has for the database. */
    abstract public function name(): string;

    /** Gives what the name of each of Semel's tables starts with. */
    abstract public function prefix(): string;

    /**
     * Gives the SQL of a call, and the values to bind to it.
     *
     * @param list<?string> $arguments JSON is text, a length of time is seconds, and a time is seconds since 1970.
     * @return array{string, list<?string>}
     */
    abstract public function call(string $name, array $arguments): array;

    /** Gives Semel's own error for what a call has raised, if it has one. */
    abstract public function refusal(PDOException $error): ?SemelException;

    /** Says whether a deadlock takes the transaction's savepoints with it. */
    abstract public function deadlockEndsTransaction(): bool;

    /** Gives the SQLSTATE by which the server stops work that tries to get out of its transaction. */
    abstract public function sqlstateOfGuard(): string;

    /** Gives the statement that makes a transaction that has just begun read-only. */
    abstract public function makeReadOnly(): string;

    /** Gives a query for the full name of each table that has the prefix. */
    abstract public function listTables(): string;

    /** Gives a query that has a row if the database has the call `claim`. */
    abstract public function findClaim(): string;

    /** Gives a query for the key and the payload of each message that is queued for one destination. */
    abstract public function listQueued(): string;

    /**
     * Divides a script into parts that PDO can run in one call each.
     *
     * @return list<string>
     */
    abstract public function split(string $script): array;
}
