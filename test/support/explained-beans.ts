import { effect } from './stage';

const failure = () => new Error('Gateway down');
const write = (ctx, what = 'listener') => effect(ctx, what);
const writeAndThrow = async (_, ctx) => {
  await write(ctx);
  throw failure();
};
const undoSavepoint = (ctx) => ctx.db.transaction(() => writeAndThrow(undefined, ctx)).catch(() => {});
const once = { maxDeliveries: 1 };
const later = { delay: '1h' };

/** Beans that each end a delivery another way, with the rows that stay in `effects` and what the console must say. */
export const EXPLAINED = {
  returns: {
    bean: { module: (_, ctx) => write(ctx).then(() => {}) },
    rows: ['listener'],
    why: /listener returned.*committed together/,
    tone: 'good',
  },
  handles: {
    bean: { module: { onMessage: writeAndThrow, onException: (_error, _message, ctx) => write(ctx, 'handler') } },
    rows: ['handler'],
    why: /listener's work and sends were undone. Only what onException did committed, with the receipt. The message/,
    tone: 'warn',
  },
  retriesUnderBmt: {
    bean: { module: writeAndThrow, transactionType: 'Bean', acknowledge: 'onSuccess', redelivery: later },
    rows: ['listener'],
    why: /^Attempt 1 failed. It ran outside a container transaction.*A write in \S+ ran outside any transaction, and that work stays/,
    tone: 'warn',
  },
  failsUnderBmt: {
    bean: { module: writeAndThrow, transactionType: 'Bean' },
    rows: ['listener'],
    why: /that work stays.*acknowledged all the same/,
    tone: 'bad',
  },
  outlastsMaxTimeout: {
    bean: {
      module: (_, ctx) => write(ctx).then(() => new Promise(() => {})),
      timeout: 50,
      maxTimeout: 100,
      redelivery: { maxDeliveries: 9, delay: 0 },
    },
    rows: [],
    why: /^It timed out although it had been given the whole of maxTimeout. The work and the sends in its transaction were undone/,
    tone: 'bad',
  },
  failsAfterCommit: {
    bean: {
      module: { onMessage: (_, ctx) => write(ctx).then(() => {}), afterCommit: () => Promise.reject(failure()) },
    },
    rows: ['listener'],
    why: /committed together.*afterCommit failed, which undoes nothing.*Gateway down/,
    tone: 'warn',
  },
  pausesItself: {
    bean: { module: writeAndThrow, pauseAfter: { failures: 1, probeEvery: '1h' } },
    rows: [],
    why: /pauseAfter has paused the bean.*has no due time[^:]*: it comes back as a probe, or when the bean resumes.$/,
    tone: 'warn',
  },
  usesItsLastAttempt: {
    bean: { module: writeAndThrow, redelivery: once },
    rows: [],
    why: /last attempt that its redelivery policy allows. The work and the sends in its transaction were undone/,
    tone: 'bad',
  },
  defers: {
    bean: { module: (_, ctx) => write(ctx).then(() => ctx.defer('20h')) },
    rows: [],
    why: /called defer. The work and the sends in its transaction were undone/,
    tone: 'later',
  },
  defersUnderBmt: {
    bean: { module: (_, ctx) => write(ctx).then(() => ctx.defer('20h')), transactionType: 'Bean' },
    rows: ['listener'],
    why: /called defer.*that work stays/,
    tone: 'later',
  },
  condemnsAfterAnAudit: {
    bean: {
      async module(_, ctx) {
        await ctx.lookup('Audit').record();
        await write(ctx);
        ctx.deadLetter('No such customer');
      },
    },
    rows: ['audit'],
    why: /called deadLetter.*were undone. A separate transaction in Audit.record committed, and that work stays/,
    tone: 'bad',
  },
  commitsBesideAnAudit: {
    bean: {
      module: (_, ctx) =>
        ctx
          .lookup('Audit')
          .record()
          .then(() => write(ctx))
          .then(() => {}),
    },
    rows: ['audit', 'listener'],
    why: /Its own transaction committed, with the receipt. A separate transaction in Audit.record committed, and that work stays. The/,
    tone: 'good',
  },
  commitsAfterAnUndoneAudit: {
    bean: {
      module: (_, ctx) =>
        ctx
          .lookup('Audit')
          .withdraw()
          .then(() => write(ctx))
          .then(() => {}),
    },
    rows: ['listener'],
    why: /Its own transaction committed, with the receipt. A separate transaction in Audit.withdraw rolled back, so that work was undone. The/,
    tone: 'warn',
  },
  undoesASavepoint: {
    bean: { module: (_, ctx) => write(ctx).then(() => undoSavepoint(ctx)) },
    rows: ['listener'],
    why: /Its own transaction committed, with the receipt. A savepoint in \S+ rolled back, so that work was undone. The/,
    tone: 'warn',
  },
  failsAfterASavepoint: {
    bean: { module: (_, ctx) => undoSavepoint(ctx).then(() => writeAndThrow(_, ctx)), redelivery: once },
    rows: [],
    why: /in its transaction were undone. The message is kept/,
    tone: 'bad',
  },
  failsAfterWritingOutside: {
    bean: { module: (_, ctx) => write(ctx.outside, 'outside').then(() => writeAndThrow(_, ctx)), redelivery: once },
    rows: ['outside'],
    why: /in its transaction were undone. A write in \S+ ran outside any transaction, and that work stays/,
    tone: 'bad',
  },
  handlesAfterAnAudit: {
    bean: {
      module: {
        onMessage: (_, ctx) =>
          ctx
            .lookup('Audit')
            .record()
            .then(() => writeAndThrow(_, ctx)),
        onException: (_error, _message, ctx) => undoSavepoint(ctx).then(() => write(ctx, 'handler')),
      },
    },
    rows: ['audit', 'handler'],
    why: /Only what onException did committed, with the receipt. A savepoint in \S+onException rolled back.*Audit.record committed/,
    tone: 'warn',
  },
  commitsSomeUnderBmt: {
    bean: {
      transactionType: 'Bean',
      async module(_, ctx) {
        for (const end of ['commit', 'rollback', 'commit']) {
          await ctx.userTransaction.begin();
          await write(ctx, end);
          await ctx.userTransaction[end]();
        }
      },
    },
    rows: ['commit', 'commit'],
    why: /A separate transaction in \S+ rolled back, so that work was undone. 2 separate transactions in \S+ committed, and that work stays. The/,
    tone: 'warn',
  },
  lacksItsKey: {
    bean: { module: writeAndThrow, idempotencyKey: 'headers.key' },
    rows: [],
    why: /could not be given to the bean.*The bean did not run/,
    tone: 'bad',
  },
};

export const AUDIT = {
  kind: 'stateless',
  transactionAttribute: 'RequiresNew',
  module: {
    record: (ctx) => write(ctx, 'audit').then(() => {}),
    withdraw: (ctx) => write(ctx, 'audit').then(() => ctx.setRollbackOnly()),
  },
};
