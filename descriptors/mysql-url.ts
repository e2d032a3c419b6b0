import type { Knex } from 'knex';
import { quote } from './problems';

/** How other clients ask for TLS. mysql2 would pass over these, and connect without it. */
const FOREIGN_TLS = /^(ssl.+|(use|require)ssl|tls)$/i;

function valueOf(parameter: string): unknown {
  try {
    return JSON.parse(parameter);
  } catch {
    return parameter;
  }
}

function addressOf({ hostname, port, username, password, pathname }: URL): object {
  return {
    host: hostname.replace(/^\[(.*)\]$/, '$1'),
    ...(port && { port: Number(port) }),
    ...(username && { user: decodeURIComponent(username) }),
    ...(password && { password: decodeURIComponent(password) }),
    database: decodeURIComponent(pathname.slice(1)),
  };
}

/** mysql2's settings for a URL, whose parameters are further settings, as JSON or as text. */
export function mysqlSettings(text: string): Pick<Knex.Config, 'connection'> | { cause: string; remedy?: string } {
  const invalid = { cause: 'the datasource is not a valid mysql:// URL' };
  if (!URL.canParse(text) || text.includes('#')) return invalid;
  const url = new URL(text);
  if (!url.hostname) return invalid;
  if (url.pathname.length < 2) return { cause: 'the datasource names no database', remedy: 'end the URL with /NAME' };
  const options = Object.fromEntries([...url.searchParams].map(([key, value]) => [key, valueOf(value)]));
  const foreign = Object.keys(options).find((key) => FOREIGN_TLS.test(key));
  if (foreign) {
    const remedy = 'write ssl=true, or give `connection` as a map with the `ssl` settings';
    return { cause: `mysql2 ignores the option ${quote(foreign)}, and would connect without TLS`, remedy };
  }
  if (options.ssl === true) options.ssl = {};
  try {
    return { connection: { ...options, ...addressOf(url) } };
  } catch {
    // A stray % in the login or the name.
    return invalid;
  }
}
