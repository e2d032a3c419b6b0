import { classify } from '../../container/store/classify';
import { MYSQL_SYNTAX, POSTGRES_SYNTAX, SQLITE_SYNTAX } from '../../container/store/sql-words';

const SYNTAXES = { pg: POSTGRES_SYNTAX, mysql2: MYSQL_SYNTAX, sqlite3: SQLITE_SYNTAX };
const kindOf = (driver, sql) => classify(sql, SYNTAXES[driver]).control?.kind;

const ENDS = {
  pg: [
    "create temp table staging (n int); begin; insert into t values ('x'); commit;",
    "insert into t values ('x'); /* don't wait */ commit; select 'x'",
    "select 1; -- isn't\r\nCOMMIT; select 'x'",
    '/* a /* nested */ comment */ commit; select 1',
    'do $$ begin null; end $$; commit',
    "select E'\\''; commit; select ''",
    "select '\\'; commit; select ''",
    'select 1 as a$b$; commit; select 1 as c$b$',
    'select 1 as "it\'s"; end',
    'create function f() returns int begin atomic select case when true then 1 end; end; abort',
    "select 1; prepare transaction 'x'",
    'commit and chain',
  ],
  mysql2: [
    "insert into t values ('don\\'t'); commit; select ''",
    "select 1; # isn't\ncommit; select ''",
    'select 1; /*!50000 commit */',
    'select 1--1; commit',
    'create procedure p() begin if 1 then select 1; end if; case 1 when 1 then select 1; end case; end; commit',
    "xa start 'x'",
  ],
  sqlite3: [
    'create trigger t after insert on a begin delete from b; end; commit',
    "select [it's]; rollback; select ''",
    'create table trigger_log (n); begin; commit',
  ],
};

const HARMLESS = {
  pg: [
    'select \'; commit;\' as "; end" /* ; abort */ -- ; rollback',
    'create function f() returns trigger as $body$ begin $$; commit; $$ return new; end; $body$ language plpgsql',
    "create procedure p() language plpgsql as 'begin commit; end'; select 1",
    'create function f() returns int begin atomic select case when true then 1 end; select 2; end; select 1',
    '/* a /* nested */ ; commit */ select 1',
    'prepare plan as select 1',
    'select case when true then 1 end; select 1 as commit',
  ],
  mysql2: [
    'create definer = `root`@`localhost` procedure p() begin start transaction; l: loop leave l; end loop l; commit; end',
    'create trigger t before insert on a for each row if new.n then set new.n = 1; end if',
    'begin not atomic select 1; begin select 2; end; end',
    'select "\\"; commit; "',
  ],
  sqlite3: [
    'create temp trigger t after insert on a begin update b set n = case when new.end then 1 end; delete from c; end;',
  ],
};

const cases = (texts) => Object.entries<string[]>(texts).flatMap(([driver, list]) => list.map((sql) => [driver, sql]));

test.each(cases(ENDS))('%s: the end of a transaction is seen in %j', (driver, sql) => {
  expect(kindOf(driver, sql)).toBe('other');
});

test.each(cases(HARMLESS))('%s: nothing ends a transaction in %j', (driver, sql) => {
  expect(kindOf(driver, sql)).toBeUndefined();
});

test('a long script is read to its end', () => {
  const script = `insert into t values (E'${"a\\'".repeat(200_000)}');\n${'select 1; /* end */\n'.repeat(20_000)}`;
  expect([kindOf('pg', script), kindOf('pg', `${script} commit`)]).toEqual([undefined, 'other']);
});
