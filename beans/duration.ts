/** Milliseconds, or text such as `'250ms'`, `'30s'`, `'5m'`, `'2h'` or `'7d'`. */
export type Duration = number | string;
