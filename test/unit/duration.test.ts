import { worded } from '../../beans/duration';

test('a duration is worded in the largest unit that fits exactly', () => {
  expect([86_400_000, 7_200_000, 90_000, 1500, 0].map(worded)).toEqual(['1d', '2h', '90s', '1500ms', '0ms']);
});
