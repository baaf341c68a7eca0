import { once } from 'node:events';
import { createServer } from 'node:http2';
import { Connection } from '@temporalio/client';
import { expect, onTestFinished, test } from 'vitest';
import { sendWith } from '../../../../infra/temporal/async-context.js';

test('a request gets its signal and deadline, and the next gets neither', async () => {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const connection = Connection.lazy({ address: `127.0.0.1:${server.address().port}`, interceptors: [] });
  onTestFinished(async () => {
    await connection.close();
    server.close();
  });
  const send = () => connection.workflowService.getSystemInfo({});

  const stopping = new AbortController();
  const first = sendWith(connection, { abortSignal: stopping.signal, deadline: Date.now() + 60_000 }, send);
  expect((await once(server, 'stream'))[1]).toHaveProperty('grpc-timeout');
  stopping.abort();
  await expect(first).rejects.toThrow('CANCELLED');

  const second = send();
  const [stream, headers] = await once(server, 'stream');
  expect(headers).not.toHaveProperty('grpc-timeout');
  stream.respond({ 'content-type': 'application/grpc', 'grpc-status': 12 }, { endStream: true });
  await expect(second).rejects.toThrow('UNIMPLEMENTED');
});
