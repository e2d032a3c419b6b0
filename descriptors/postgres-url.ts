const PARTS = /^([^/]*\/\/(?:[^/?]*@)?)([^/?]*)(.*)$/s;

/** libpq's URL may list several hosts, each with its port. This gives each one's own URL, which pg can read. */
export function hostsOf(url: string): { address: string; url: string }[] {
  const [, before = '', hosts = '', after = url] = PARTS.exec(url) ?? [];
  return hosts.split(',').map((address) => ({ address, url: before + address + after }));
}

export function isPostgresUrl(url: string): boolean {
  const hosts = hostsOf(url);
  if (url.includes('#') || (hosts.length > 1 && hosts.some(({ address }) => !address))) return false;
  // libpq allows a login with no host, for a Unix socket; the URL standard does not.
  return hosts.every(({ url }) => URL.canParse(url.replace('@/', '@localhost/')));
}
