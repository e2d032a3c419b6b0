/** The suites that need real brokers, PostgreSQL, Java, Python or Chromium. `.ci/run` starts what they need. */
module.exports = {
  ...require('../../jest.config'),
  rootDir: '../..',
  roots: ['<rootDir>/test/services'],
  testPathIgnorePatterns: ['/node_modules/'],
  testTimeout: 180_000,
};
