// The CPU time and peak memory of importing a made-up Java tree: node test/bench/import.cjs [FILES]
const { spawnSync } = require('node:child_process');
const { mkdirSync, mkdtempSync, rmSync, writeFileSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { join } = require('node:path');

const FILES = Number(process.argv[2] ?? 2000);
const LIMIT_SECONDS = 20;
const LIMIT_MB = 500;

const method = (n) => `
  /** Totals the lines of an order. */
  @TransactionAttribute(TransactionAttributeType.${n % 5 ? 'REQUIRED' : 'REQUIRES_NEW'})
  public Map<String, Long> total${n}(String customer, List<Long> amounts) {
    Map<String, Long> totals = new HashMap<>();
    for (long amount : amounts) {
      if (amount < 0) throw new IllegalArgumentException("Negative: " + amount);
      totals.merge(customer.trim(), amount * ${n}, Long::sum);
    }
    return totals;
  }`;

/** One class in ten is a listener, and four are session beans. */
function source(n) {
  const listener = `@MessageDriven(activationConfig = @ActivationConfigProperty(
    propertyName = "destinationLookup", propertyValue = "jms/" + Class${n + 1}.NAME))`;
  return `package shop;
import java.util.*;
import jakarta.ejb.*;
import jakarta.jms.*;
${n % 10 === 0 ? listener : n % 2 === 0 ? '@Stateless' : ''}
public class Class${n} {
  public static final String NAME = "name${n}";
  public void onMessage(Message message) {}
${Array.from({ length: 20 }, (_, index) => method(index)).join('\n')}
}`;
}

const folder = mkdtempSync(join(tmpdir(), 'mdb-bench-'));
try {
  mkdirSync(join(folder, 'src/shop'), { recursive: true });
  for (let n = 0; n < FILES; n++) writeFileSync(join(folder, `src/shop/Class${n}.java`), source(n));
  const meter = join(folder, 'meter.cjs');
  writeFileSync(meter, "process.on('exit', () => console.error(JSON.stringify(process.resourceUsage())))");
  const command = [
    '-r',
    meter,
    join(__dirname, '../../dist/container/tools/cli/main.js'),
    'import',
    '.',
    '--out',
    'port',
  ];
  const { status, stdout, stderr } = spawnSync(process.execPath, command, {
    cwd: folder,
    encoding: 'utf8',
    maxBuffer: 2 ** 28,
  });
  if (status !== 0) throw new Error(stderr);
  const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(stderr);
  const [seconds, megabytes] = [(userCPUTime + systemCPUTime) / 1e6, maxRSS / 1024];
  console.log(
    `${/^Mapped (.*):/m.exec(stdout)[1]}: ${seconds.toFixed(1)} s of CPU time, ${megabytes.toFixed(0)} MB at the peak`,
  );
  if (seconds > LIMIT_SECONDS || megabytes > LIMIT_MB) process.exitCode = 1;
} finally {
  rmSync(folder, { recursive: true });
}
