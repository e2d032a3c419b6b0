import { context, ROOT_CONTEXT, SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { stage } from '../../support/stage';
import { until } from '../../support/until';

const [TRACE, SENDER] = ['a1'.repeat(16), 'b2'.repeat(8)];
const headers = { traceparent: `00-${TRACE}-${SENDER}-01`, tracestate: 'shop=1,bank=2' };

/** Gives the spans that have ended. */
function registerSdk() {
  const exporter = new InMemorySpanExporter();
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }));
  stage.defer(() => [trace.disable(), context.disable()]);
  return () =>
    exporter
      .getFinishedSpans()
      .filter(({ attributes }) => attributes['mdb.module'] === stage.name)
      .map((span) => {
        const { name, kind, attributes, status, links, events } = span;
        const parentId = span.parentSpanContext?.spanId;
        return {
          ...span.spanContext(),
          parentId,
          name,
          kind,
          attributes,
          status,
          links,
          exception: events[0]?.attributes,
        };
      });
}

test('a span names the dispatched method, and only a timer that fires once stays in its trace', async () => {
  const ended = registerSdk();
  const module = {
    async placed(_, ctx) {
      await ctx.timers.set('once', { after: 0 });
      await ctx.timers.set('repeating', { every: 20 });
    },
    onTimeout() {},
  };
  const app = await stage.deploy({ Orders: { dispatch: { methods: { Placed: 'placed' } }, module } });
  await app.send(stage.queue(), '', { headers: { ...headers, type: 'Placed' } });
  await until(() => ended().length >= 4);
  const tracesOf = (key) => ended().filter(({ attributes }) => attributes['messaging.message.id'].includes(key));
  expect(ended().find(({ attributes }) => attributes['mdb.method'] === 'placed').traceId).toBe(TRACE);
  expect(tracesOf('.once@')).toMatchObject([{ traceId: TRACE }]);
  const repeating = tracesOf('.repeating@').map(({ traceId }) => traceId);
  expect(new Set([TRACE, ...repeating]).size).toBe(repeating.length + 1);
});

class GatewayError extends Error {}

/** Sends in every way that a bean can, and resolves with the trace headers of what arrives. */
async function relayed(received) {
  const out = stage.queue('out');
  const sent = await stage.watch(out);
  const app = await stage.deploy({
    Orders: {
      sendTo: out,
      module: {
        async onMessage(_, ctx) {
          await ctx.outside.send(out, 'outside');
          await ctx.send(out, 'sent');
          await ctx.send(out, 'delayed', { delay: 20 });
          await ctx.reply('replied');
          await ctx.lookup('Clerk').tell();
          return 'returned';
        },
        afterCommit: (_, ctx) => ctx.send(out, 'afterwards'),
      },
    },
    Clerk: { kind: 'stateless', module: { tell: (ctx) => ctx.send(out, 'told') } },
  });
  await app.send(stage.queue(), 'a', { headers: received, replyTo: out });
  await until(() => sent.length === 7);
  return sent.map(({ headers: { traceparent, tracestate } }) => ({ traceparent, tracestate }));
}

describe('with no SDK', () => {
  test('every send passes on the trace that came with the message', async () => {
    expect(await relayed(headers)).toEqual(Array(7).fill(headers));
  });

  test.each([undefined, 'nonsense', `00-${'0'.repeat(32)}-${SENDER}-01`, `${headers.traceparent}-more`])(
    'the traceparent %s is not passed on',
    async (traceparent) => {
      expect(await relayed({ ...headers, traceparent })).toEqual(Array(7).fill({}));
    },
  );
});

describe('with an SDK', () => {
  test("a delivery is a consumer span under its sender's, and the parent of every send", async () => {
    const spans = registerSdk();
    const sent = await relayed(headers);
    const span = await until(() => spans()[0]);
    expect(spans()).toMatchObject([
      {
        name: `process ${stage.queue()}`,
        kind: SpanKind.CONSUMER,
        traceId: TRACE,
        parentId: SENDER,
        attributes: {
          'messaging.operation.name': 'process',
          'mdb.bean': 'Orders',
          'mdb.outcome': 'committed',
          'mdb.delivery_count': 1,
        },
      },
    ]);
    expect(sent).toEqual(Array(7).fill({ ...headers, traceparent: `00-${TRACE}-${span.spanId}-01` }));
  });

  test("app.send carries the active span to each attempt, whose span is active in the bean's code", async () => {
    const spans = registerSdk();
    const active = [];
    const app = await stage.deploy({
      Orders: {
        async module(message, ctx) {
          await ctx.db('effects');
          active.push(trace.getActiveSpan().spanContext().spanId);
          if (message.deliveryCount === 1) throw new GatewayError('Gateway down');
        },
      },
    });
    const request = trace.getTracer('web').startSpan('POST /orders', {});
    await context.with(trace.setSpan(ROOT_CONTEXT, request), () => app.send(stage.queue(), 'a'));
    await until(() => spans().length === 2);
    const { traceId, spanId: parentId } = request.spanContext();
    const message = 'Gateway down';
    expect(spans()).toMatchObject([
      {
        traceId,
        parentId,
        status: { code: SpanStatusCode.ERROR, message },
        attributes: { 'error.type': 'GatewayError' },
        exception: { 'exception.type': 'GatewayError', 'exception.message': message },
      },
      { traceId, parentId, attributes: { 'mdb.outcome': 'committed' } },
    ]);
    expect([spans()[1].status.code, spans()[1].attributes['error.type']]).toEqual([SpanStatusCode.UNSET, undefined]);
    expect(active).toEqual(spans().map(({ spanId }) => spanId));
  });

  test('a forward names the new span, and a duplicate has a span though no bean runs', async () => {
    const spans = registerSdk();
    const sent = await stage.watch(stage.queue('out'));
    const app = await stage.deploy({ Orders: { module: (_, ctx) => ctx.forward(stage.queue('out')) } });
    for (let copy = 0; copy < 2; copy++) await app.send(stage.queue(), 'a', { id: 'a', headers });
    await until(() => spans().length === 2 && sent.length);
    expect(spans().map(({ attributes }) => attributes['mdb.outcome'])).toEqual(['committed', 'duplicate']);
    expect(sent[0].headers.traceparent).toBe(`00-${TRACE}-${spans()[0].spanId}-01`);
  });

  test('a batch is one span, linked to each sender', async () => {
    const spans = registerSdk();
    const app = await stage.deploy({ Orders: { module() {}, batch: { size: 2, maxWait: '20s' } } });
    const traces = [TRACE, 'c3'.repeat(16)];
    for (const id of traces) await app.send(stage.queue(), id, { headers: { traceparent: `00-${id}-${SENDER}-01` } });
    const span = await until(() => spans()[0]);
    expect([span.parentId, span.links.map((link) => link.context.traceId)]).toEqual([undefined, traces]);
  });
});
