module.exports = {
  weight: 4,
  needs: 'database',
  applies: ({ database }) => database.pair,
  strike: ({ database }) => database.pair.failOver(),
};
