/** `npm test`: everything that needs no outside service. `test/services` has its own configuration. */
module.exports = {
  roots: ['<rootDir>/test', '<rootDir>/examples'],
  testMatch: ['**/*.test.ts'],
  testPathIgnorePatterns: ['/node_modules/', '<rootDir>/test/services/'],
  transform: { '\\.ts$': ['ts-jest', { diagnostics: false }] },
  moduleNameMapper: {
    '^mdb-container$': '<rootDir>/container/index.ts',
    '^mdb-container/testing$': '<rootDir>/container/testing/index.ts',
  },
  testTimeout: 60_000,
  // The tests mostly wait for sockets and child processes, so no core need be kept free.
  maxWorkers: '100%',
};
