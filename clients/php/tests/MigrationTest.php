<?php

declare(strict_types=1);

namespace Semel\Tests;

use PHPUnit\Framework\TestCase;
use Semel\Exception\SemelException;
use Semel\Tests\Support\Catching;
use Semel\Tests\Support\Database;
use Semel\Tests\Support\Shop;
use Semel\Tests\Support\System;

/** The schema that the package carries, Artisan's commands, and Laravel's ways to test. */
final class MigrationTest extends TestCase
{
    use Catching;

    public static function kinds(): array
    {
        return Database::KINDS;
    }

    /** Claims a key, and says whether the ledger had it. */
    private static function hadKey(Database $database): bool
    {
        return $database->semel()->once('orders', 7, 'k', fn () => null)->duplicate;
    }

    /** @dataProvider kinds */
    public function testThePackageCarriesTheCurrentSchema(string $kind): void
    {
        $carried = explode("\n", file_get_contents(System::project("plain/vendor/semel/semel/resources/$kind.sql")), 2);
        $printed = System::semel('migrate', '--print', '--store', Database::ledger($kind)->url);
        $this->assertTrue($carried[1] === $printed, 'the schema has changed; run `scripts/client-schema`');
    }

    /** @dataProvider kinds */
    public function testTheBinaryTakesTheSchemaAndThatOfAnotherReleaseIsLeftAlone(string $kind): void
    {
        $semel = ($database = new Database($kind))->semel();
        foreach ([false, true] as $isRepeat) {
            $semel->migrate();
            $this->assertSame($isRepeat, self::hadKey($database));
        }
        $shown = System::semel('keys', 'show', 'k', '--scope=once:orders', '--caller=7', '--store', $database->url);
        $this->assertStringContainsString('done', $shown);

        foreach ([1 => '`semel migrate`', 99 => 'upgrade this package'] as $version => $advice) {
            $table = "{$database->prefix}schema_version";
            $database->pdo->exec("UPDATE $table SET version = $version, usable_from = $version");
            $error = $this->caught(SemelException::class, $semel->migrate(...));
            $this->assertStringContainsString($advice, $error->getMessage());
        }
    }

    public function testADumpOfMySqlGetsItsProceduresBackAndKeepsItsKeys(): void
    {
        $database = new Database('mysql');
        foreach ([false, true] as $isRepeat) {
            $database->semel()->migrate();
            $this->assertSame($isRepeat, self::hadKey($database));
            $database->pdo->exec('DROP PROCEDURE semel_claim');
        }
    }

    /** @dataProvider kinds */
    public function testTheLedgerIsEmptiedOnlyWhenAllTheAppsTablesAre(string $kind): void
    {
        $database = ($shop = new Shop($kind))->database;
        $shop->variables['DB_URL'] .= '?prefix=app_';
        $this->assertStringContainsString("{$database->prefix}claims", $shop->artisan('migrate', '--pretend'));
        $this->swallow(fn () => self::hadKey($database));

        // The ledger may be older than the app's first migration.
        System::semel('migrate', '--store', $database->url);
        $this->assertFalse(self::hadKey($database));
        foreach ([['migrate'], ['migrate:refresh', '--step=1'], ['migrate:reset'], ['migrate']] as $command) {
            $shop->artisan(...$command);
            $this->assertTrue(self::hadKey($database), implode(' ', $command));
        }
        foreach (['migrate:fresh', 'migrate:refresh'] as $command) {
            $shop->artisan($command);
            $this->assertFalse(self::hadKey($database), $command);
        }
        $this->assertSame(0, $database->count('app_orders'));
    }

    public function testAFreshStartOfOneTenantKeepsALedgerThatOthersShare(): void
    {
        $database = ($shop = new Shop('postgres'))->database;
        $shop->artisan('migrate');
        $database->pdo->exec('CREATE SCHEMA other_tenant CREATE TABLE orders (id integer)');
        self::hadKey($database);
        $shop->artisan('migrate:fresh');
        $this->assertTrue(self::hadKey($database));
    }

    /** @dataProvider kinds */
    public function testASquashedSchemaGivesAWholeAndEmptyLedger(string $kind): void
    {
        $database = ($shop = new Shop($kind))->database;
        $shop->artisan('migrate');
        $shop->artisan('schema:dump');
        self::hadKey($database);
        $database->pdo->exec("DELETE FROM {$database->prefix}schema_version");

        $this->assertStringContainsString('Nothing to migrate', $shop->artisan('migrate:fresh'));
        $this->assertSame(1, $database->count("{$database->prefix}schema_version"));
        $this->assertFalse(self::hadKey($database));
    }

    public function testADatabaseOfAnotherKindIsMigratedWithoutSemel(): void
    {
        $shop = new Shop('postgres');
        touch($path = "$shop->folder/shop.sqlite");
        $shop->variables['DB_URL'] = "sqlite:///$path";
        $shop->artisan('migrate:fresh');
        $shop->run(['php', 'artisan', 'shop:add-user', 'buyer@example.com'], Shop::PASSWORD . "\n");
        $hash = (new \PDO("sqlite:$path"))->query('SELECT password FROM users')->fetchColumn();
        $this->assertTrue(password_verify(Shop::PASSWORD, $hash));
    }

    /** @dataProvider kinds */
    public function testEachOfLaravelsTestsStartsWithAnEmptyLedger(string $kind): void
    {
        $shop = new Shop($kind);
        $traits = [
            'LazilyRefreshDatabase' => 'use Testing\LazilyRefreshDatabase;',
            'RefreshDatabase' => 'use Testing\RefreshDatabase;',
            'DatabaseTransactions' => 'use Testing\DatabaseTransactions;',
            'DatabaseMigrations' => 'use Testing\DatabaseMigrations;',
            'Flush' => System::example("laravel-flush"),
        ];
        foreach (array_keys($traits) as $order => $name) {
            // Each test fails if a key or a message of an earlier one is left.
            file_put_contents("$shop->folder/tests/A$order{$name}Test.php", <<<PHP
                <?php
                use Illuminate\Foundation\Testing;
                use Semel\Laravel\Semel;

                class A$order{$name}Test extends Tests\TestCase
                {
                    $traits[$name]

                    public function testOne(): void
                    {
                        \$once = Semel::once('orders', 7, 'k', fn () => Semel::send('receipts', 'r', [1]));
                        \$this->assertSame([true, false], [\$once->value, \$once->duplicate]);
                        \$this->assertSame(['r' => [1]], app(\Semel\Client::class)->testing()->queued('receipts'));
                    }

                    public function testTwo(): void
                    {
                        \$this->testOne();
                    }
                }
                PHP);
        }
        $this->assertStringContainsString('OK (11 tests', $shop->run(['phpunit']));
    }
}
