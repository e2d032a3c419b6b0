import { toMilliseconds } from '../../../beans/duration';

test.each([
  [250, 250],
  ['250', 250],
  ['250ms', 250],
  [' 30 S ', 30_000],
  ['1.5m', 90_000],
  ['.5h', 1_800_000],
  ['7d', 604_800_000],
])('%p is %d ms', (duration, milliseconds) => {
  expect(toMilliseconds(duration)).toBe(milliseconds);
});

test.each([-1, NaN, Infinity, '', 'soon', '1,5s', '-1s', '1m30s', '99999d', null, undefined])(
  '%p is refused',
  (value) => {
    expect(() => toMilliseconds(value)).toThrow(expect.objectContaining({ code: 'MDB_INVALID_DURATION' }));
  },
);
