// eslint-disable-next-line @typescript-eslint/triple-slash-reference -- CommonJS cannot import an ES module's types
/// <reference path="./vitest-matchers.mts" preserve="true" />
import { runningVitest } from '../../util/vitest';
import { matchers } from './matchers';

export type { DeliveryState, Outcome } from '../../engine/delivery/machine';
export { CrashError, exploreCrashes, type CrashPoint } from './explore';
export type { DeliveryRecord } from './journal';
export { matchers, type TestContainerMatchers } from './matchers';
export type { LogEntry, TestOptions } from './options';
export { testContainer, testContainers, type TestContainer, type TestContainers } from './test-container';

const { expect } = runningVitest() ?? (globalThis as { expect?: { extend?(added: typeof matchers): void } });
expect?.extend?.(matchers);
