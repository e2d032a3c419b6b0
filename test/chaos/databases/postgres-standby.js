const { PostgresPair, urlOfAll } = require('jiti').createJiti(__filename)('../../support/postgres-nodes.ts');
const postgres = require('./postgres');

/** A primary and a synchronous standby, which change places at each promotion. */
exports.open = (site) => {
  const pair = new PostgresPair(true, site.directory, site.offset);
  const nodes = [pair.primary, pair.standby];
  const connection = () => {
    const { primary } = pair;
    return { connectionString: primary.url, expirationChecker: () => primary !== pair.primary };
  };
  return {
    ...postgres.open(site),
    pair,
    url: pair.url,
    urls: nodes.map(({ url }) => url),
    urlFor: urlOfAll,
    knex: { client: 'pg', connection },
    start: () => (pair.link ? Promise.all(nodes.map((node) => node.start())) : pair.start()),
    kill: () => Promise.all(nodes.map((node) => node.kill())),
    close: () => pair.link?.close(),
  };
};
