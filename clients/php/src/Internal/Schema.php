<?php

declare(strict_types=1);

namespace Semel\Internal;

use Semel\Exception\SemelException;

/**
 * Semel's tables and routines in the app's database.
 *
 * @internal
 */
final class Schema
{
    private const VERSION = 2;

    public function __construct(private readonly Session $session)
    {
    }

    /** Gives what `semel migrate --print` prints. */
    public static function script(Dialect $dialect): string
    {
        $path = __DIR__ . "/../../resources/{$dialect->name()}.sql";
        return file_get_contents($path) ?: throw new SemelException("$path cannot be read");
    }

    public function migrate(): void
    {
        // A schema that was left half made, or was copied without its rows, has no row here.
        $versions = in_array($this->versionTable(), $this->tables(), true)
            ? $this->session->query("SELECT version, usable_from FROM {$this->versionTable()}")
            : [];
        if ($versions !== [] && (int) $versions[0][0] < self::VERSION) {
            // The nodes of the older release must be stopped first, which an app's deployment cannot know.
            throw new SemelException('this database has the schema of an older Semel; run `semel migrate` first');
        }
        if ($versions !== [] && (int) $versions[0][1] > self::VERSION) {
            throw new SemelException('this database has the schema of a newer Semel; upgrade this package');
        }
        $dialect = $this->session->dialect;
        // A dump of MySQL leaves out the procedures.
        if ($versions === [] || $this->session->query($dialect->findClaim()) === []) {
            foreach ($dialect->split(self::script($dialect)) as $statement) {
                $this->session->execute($statement);
            }
        }
    }

    public function deleteRows(): void
    {
        foreach (array_diff($this->tables(), [$this->versionTable()]) as $table) {
            $this->session->execute("DELETE FROM $table");
        }
    }

    /**
     * Gives those of Semel's tables that the database has. An app's own table may have the prefix too.
     *
     * @return array<string>
     */
    private function tables(): array
    {
        $dialect = $this->session->dialect;
        preg_match_all('/^\s*CREATE TABLE (?:IF NOT EXISTS )?([\w.]+)/m', self::script($dialect), $made);
        return array_intersect(array_column($this->session->query($dialect->listTables()), 0), $made[1]);
    }

    private function versionTable(): string
    {
        return $this->session->dialect->prefix() . 'schema_version';
    }
}
