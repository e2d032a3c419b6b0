const { readdirSync } = require('node:fs');
const { basename, join } = require('node:path');

/** Each file of a folder, under its name. */
function load(folder) {
  const files = readdirSync(join(__dirname, folder)).sort();
  return files.map((file) => ({ name: basename(file, '.js'), ...require(join(__dirname, folder, file)) }));
}

/**
 * A workload is some beans and the messages for them. All but `beans` may be left out.
 *   beans({ destination, changed })  its part of the descriptor: `changed` is flipped by the fault change-descriptor
 *   share        its part of the messages, which go to `destination` and must each have one effect
 *   keys         how many ordering keys its messages have
 *   shuffled     whether a key's messages are sent out of order
 *   failOneIn    how many messages there are to each that fails its first delivery; 100 by default
 *   prepare(rig)       makes its tables
 *   afterChange(rig)   does what an operator must once the descriptor has changed
 *   finish(rig)        ends its own work, while the containers still run
 *   audit(rig)         resolves with further findings, each of which must be 0
 */
exports.WORKLOADS = load('workloads');

/**
 * A fault.
 *   weight       how many in a hundred faults are of this kind
 *   strike(rig, replica)   resolves when the fault is over; with false, if it found nothing to strike
 *   needs        what no other fault may have meanwhile: 'replica', 'broker', 'database' or 'everything'
 *   ends         'one' or 'all', if it ends the replica's process or every container's
 *   applies(rig) whether it can strike this set-up; true by default
 */
exports.FAULTS = load('faults');

/**
 * A database: `open({ directory, offset, services, options })` returns
 *   url, knex          the descriptor's datasource, and knex's configuration
 *   start(), kill()    left out if there is no server, and then no proxy stands before it either
 *   urls, urlFor(urls) for a cluster: each node's URL, and one URL for them all, which by default is a list
 *   close()            frees what `kill` leaves
 *   isCommit(chunk)    whether these bytes from a client hold a COMMIT
 *   alter(db, count)   changes the table `effects`, for the `count`th time
 *   forgetInbox(db)    makes the inbox forget each message as it finishes
 */
exports.DATABASES = load('databases');

/** A broker: `open`, called as a database's, returns `url`, `urls`, `start()` and `kill()`. `usual` ones run by default. */
exports.BROKERS = load('brokers');
