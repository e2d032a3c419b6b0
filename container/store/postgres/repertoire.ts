import type { Statement } from '../database';

const MARK = '\x7f';
const ESCAPED = /\x7f([\da-f]{4})/g;

/** Asks the server which characters its encoding has. No single-byte encoding has one above U+2600. */
export const ASK_REPERTOIRE: Statement[] = [
  {
    sql: `do $$ declare
      code int; bytes bytea; found text := '';
      last int := case pg_encoding_max_length(pg_char_to_encoding(current_setting('server_encoding'))) when 1 then 9728 else 65535 end;
    begin
      for code in 128..last loop
        bytes := decode(case when code < 2048 then to_hex(192 + code / 64) else to_hex(224 + code / 4096) || to_hex(128 + code / 64 % 64) end
          || to_hex(128 + code % 64), 'hex');
        begin
          if convert_to(convert_from(bytes, 'UTF8'), 'UTF8') = bytes then found := found || convert_from(bytes, 'UTF8'); end if;
        exception when data_exception then null;
        end;
      end loop;
      perform set_config('mdb.repertoire', found, true);
    end $$`,
  },
  { sql: "select current_setting('mdb.repertoire') as characters" },
];

/**
 * Lets the container store any text in a database whose encoding is not UTF-8. A character that the encoding lacks is
 * written as DEL and four hex digits, which is valid inside JSON too. The others stay as they are, and so match what
 * is already stored.
 */
export class Repertoire {
  private readonly characters: Set<string>;

  constructor(characters: string) {
    this.characters = new Set(characters);
  }

  encode(text: string): string {
    return text.replace(/[\x7f-\uffff]/g, (unit) =>
      this.characters.has(unit) ? unit : MARK + unit.charCodeAt(0).toString(16).padStart(4, '0'),
    );
  }

  decode(text: string): string {
    return text.replace(ESCAPED, (_, hex: string) => String.fromCharCode(parseInt(hex, 16)));
  }
}
