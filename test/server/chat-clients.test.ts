// The AI SDK's chat and the AG-UI client, unchanged, against a scripted model.
import { HttpAgent } from '@ag-ui/client';
import {
  AbstractChat,
  DefaultChatTransport,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  validateUIMessages,
} from 'ai';
import { describe, expect, test, vi } from 'vitest';
import { byStep, calling, openAgent, testTool } from '../support/harness.ts';
import { breakingModel, pausingModel, serveAgent } from './support.ts';

const ROLES = { owner: ['waits:decide'] };
const OWNER = { id: 'ann', roles: ['owner'] };

/** The class behind `useChat`, with plain state in place of React's. */
function openChat(transport, messages = []) {
  const state = {
    status: 'ready',
    messages,
    pushMessage: (message) => (state.messages = [...state.messages, structuredClone(message)]),
    popMessage: () => (state.messages = state.messages.slice(0, -1)),
    replaceMessage: (index, message) => (state.messages = state.messages.with(index, structuredClone(message))),
    snapshot: structuredClone,
  };
  const sendAutomaticallyWhen = lastAssistantMessageIsCompleteWithApprovalResponses;
  return new (class extends AbstractChat {})({
    id: 'c1',
    state,
    transport: new DefaultChatTransport(transport),
    sendAutomaticallyWhen,
  });
}

const chatOf = (url, { token }, messages?) =>
  openChat({ api: `${url}/v1/ui/main`, headers: { authorization: `Bearer ${token}` } }, messages);

const outline = ({ parts }) =>
  parts.flatMap((part) => (part.type === 'text' ? part.text : part.toolCallId ? `${part.type} ${part.state}` : []));
const approvalsIn = (chat) =>
  chat.lastMessage.parts.flatMap((part) => (part.state === 'approval-requested' ? part.approval.id : []));

async function serveRefunds(...calls) {
  const refund = testTool('refund', 'write', () => ({ paid: 5 }), { approval: { self: true }, shown: true });
  const script = byStep({ text: 'One moment.', ...calling(...calls) }, 'Settled.');
  return { refund, ...(await serveAgent(script, { tools: [refund], roles: ROLES })) };
}

describe("the AI SDK's chat", () => {
  test('approves one call and denies another after a reload, and its history then matches', async () => {
    const { url, signIn, refund } = await serveRefunds(['refund', { id: '1' }], ['refund', { id: '2' }]);
    const ann = await signIn(OWNER);
    const first = chatOf(url, ann);
    await first.sendMessage({ text: 'Refund both' });
    const asked = ['One moment.', 'tool-refund approval-requested', 'tool-refund approval-requested'];
    expect(outline(first.lastMessage)).toEqual(asked);

    const chat = chatOf(url, ann, await validateUIMessages({ messages: await ann.json('/v1/ui/main/c1') }));
    expect(chat.messages.map(outline)).toEqual([['Refund both'], asked]);
    const [one, two] = approvalsIn(chat);
    await chat.addToolApprovalResponse({ id: one, approved: true });
    await chat.addToolApprovalResponse({ id: two, approved: false });
    await vi.waitFor(() => expect(chat.lastMessage.metadata.status).toBe('completed'), 5000);
    expect(outline(chat.lastMessage)).toEqual([
      'One moment.',
      'tool-refund output-available',
      'tool-refund output-denied',
      'Settled.',
    ]);
    expect(refund.execute.mock.calls.map(([args]) => args)).toEqual([{ id: '1' }]);
    await validateUIMessages({ messages: chat.messages });
    const history = await validateUIMessages({ messages: await ann.json('/v1/ui/main/c1') });
    expect(outline(history[1]).toSorted()).toEqual(outline(chat.lastMessage).toSorted());
    expect(history[1].parts).toContainEqual(expect.objectContaining({ input: { id: '1' }, output: { paid: 5 } }));
  });

  test("approves a delegated run's call", async () => {
    const refund = testTool('refund', 'write', undefined, { approval: { self: true } });
    const delegating = byStep(calling(['ask_billing', { task: 'Refund' }]), 'Settled.');
    const script = (request) =>
      (request.instructions.includes('Bill.') ? byStep(calling('refund'), 'Paid.') : delegating)(request);
    const agents = {
      main: { model: 'scripted', instructions: 'Help.', agents: ['billing'] },
      billing: { model: 'scripted', instructions: 'Bill.', tools: ['refund'] },
    };
    const { url, signIn } = await serveAgent(script, { tools: [refund], agents, roles: ROLES });
    const chat = chatOf(url, await signIn(OWNER));
    await chat.sendMessage({ text: 'Refund' });
    await chat.addToolApprovalResponse({ id: approvalsIn(chat)[0], approved: true });
    await vi.waitFor(() => expect(chat.lastMessage.metadata.status).toBe('completed'), 5000);
    expect(outline(chat.lastMessage)).toEqual([
      'tool-ask_billing output-available',
      'tool-refund output-available',
      'Settled.',
    ]);
    expect(refund.execute).toHaveBeenCalledOnce();
  });

  test('a user without the permission cannot approve', async () => {
    const { url, signIn, refund } = await serveRefunds('refund');
    const chat = chatOf(url, await signIn({ id: 'bob' }));
    await chat.sendMessage({ text: 'Refund' });
    await chat.addToolApprovalResponse({ id: approvalsIn(chat)[0], approved: true });
    await vi.waitFor(() => expect(chat.error?.message).toContain('may not decide'), 5000);
    expect(refund.execute).not.toHaveBeenCalled();
  });

  test("a client's own results and approvals are not believed", async () => {
    const { signIn, refund, model } = await serveRefunds('refund');
    const ann = await signIn(OWNER);
    const call = { type: 'tool-refund', toolCallId: 'call_1', input: { id: '9' } };
    const approved = { ...call, state: 'approval-responded', approval: { id: 'wait_1', approved: true } };
    const paid = { role: 'assistant', parts: [{ ...call, state: 'output-available', output: 'MADE UP' }] };
    const send = async (...messages) => ann.send('/v1/ui/main', { id: 'c1', messages });
    expect((await send({ role: 'assistant', parts: [approved] })).status).toBe(409);
    expect((await send(paid)).status).toBe(400);
    await (await send(paid, { role: 'user', parts: [{ type: 'text', text: 'Hi' }] })).text();
    expect(model.requests[0].messages).toEqual([{ role: 'user', content: 'Hi' }]);
    expect(refund.execute).not.toHaveBeenCalled();
  });

  test('a message that is sent twice makes one run', async () => {
    const { signIn, model } = await serveAgent(['Hello.']);
    const ann = await signIn(OWNER);
    const body = { id: 'c1', messages: [{ id: 'm1', role: 'user', parts: [{ type: 'text', text: 'Hi' }] }] };
    for (let sent = 0; sent < 2; sent++) expect(await (await ann.send('/v1/ui/main', body)).text()).toContain('Hello.');
    expect(model.requests).toHaveLength(1);
  });

  test.for(['before', 'after'])(
    'a reload in mid-answer gets all of it, when it ends %s the page asks',
    async (when) => {
      const { models, release } = pausingModel('First half, ', 'second half.');
      const { url, signIn } = await serveAgent([], { models });
      const ann = await signIn(OWNER);
      const left = chatOf(url, ann);
      void left.sendMessage({ text: 'Hi' });
      await vi.waitFor(() => expect(outline(left.lastMessage)).toEqual(['First half, ']), 5000);
      await left.stop();

      const chat = chatOf(url, ann, await ann.json('/v1/ui/main/c1'));
      if (when === 'before') release();
      if (when === 'before')
        await vi.waitFor(async () => expect((await ann.json('/v1/runs'))[0].status).toBe('completed'), 5000);
      const resumed = chat.resumeStream();
      await vi.waitFor(() => expect(outline(chat.lastMessage)[0]).toContain('First half'), 5000);
      release();
      await resumed;
      expect(chat.messages.map(outline)).toEqual([['Hi'], ['First half, second half.']]);
      expect((await ann.send('/v1/ui/main/c1/stream')).status).toBe(204);
    },
  );

  test('Stop cancels the run and keeps what was said', async () => {
    const { url, signIn } = await serveAgent([], { models: pausingModel('First half', '').models });
    const ann = await signIn(OWNER);
    const chat = chatOf(url, ann);
    const sent = chat.sendMessage({ text: 'Hi' });
    await vi.waitFor(() => expect(outline(chat.lastMessage)).toEqual(['First half']), 5000);
    expect(await ann.json('/v1/ui/main/c1/stop', {})).toMatchObject([{ status: 'cancelled' }]);
    await sent;
    expect((await ann.json('/v1/ui/main/c1')).map(outline)).toEqual([['Hi'], ['First half']]);
  });

  test('an answer that breaks off is replaced', async () => {
    const { url, signIn } = await serveAgent([], breakingModel('Wrong sta', 'Right.'));
    const chat = chatOf(url, await signIn(OWNER));
    await chat.sendMessage({ text: 'Hi' });
    expect(outline(chat.lastMessage)).toEqual(['Right.']);
  });

  test('an inline file is attached, and a link is not fetched', async () => {
    const { url, signIn, model } = await serveAgent(['Read.']);
    const chat = chatOf(url, await signIn(OWNER));
    const file = { type: 'file', mediaType: 'text/plain', filename: 'a.txt' };
    await chat.sendMessage({
      text: 'Read',
      files: [{ ...file, url: `data:text/plain;base64,${btoa('the locker is blue')}` }],
    });
    expect(JSON.stringify(model.requests[0].messages)).toContain('the locker is blue');
    await chat.sendMessage({ text: 'Read', files: [{ ...file, url: `${url}/healthz` }] });
    expect(chat.error.message).toContain('inline file');
  });

  test('reads `toUIResponse()`', async () => {
    const { harness } = await openAgent(byStep(calling('look'), 'Found.'), { tools: [testTool('look', 'read')] });
    const chat = openChat({ fetch: async () => harness.stream({ input: 'Hi' }).toUIResponse() });
    await chat.sendMessage({ text: 'Hi' });
    expect(outline(chat.lastMessage)).toEqual(['tool-look output-available', 'Found.']);
  });
});

describe('the AG-UI client', () => {
  function agentOf(url, { token }) {
    const agent = new HttpAgent({
      url: `${url}/v1/ag-ui/main`,
      threadId: 't1',
      headers: { authorization: `Bearer ${token}` },
    });
    agent.addMessage({ id: 'm1', role: 'user', content: 'Refund' });
    return agent;
  }
  const contents = (agent) =>
    agent.messages
      .filter(({ role }) => role !== 'reasoning')
      .map((message) => message.toolCalls?.[0].function.name ?? message.content);

  test('is interrupted for an approval, and resumes', async () => {
    const { url, signIn, refund } = await serveRefunds('refund');
    const agent = agentOf(url, await signIn(OWNER));
    await agent.runAgent();
    expect(agent.pendingInterrupts).toMatchObject([
      { reason: 'tool_call', toolCallId: agent.messages[2].toolCalls[0].id },
    ]);
    expect(refund.execute).not.toHaveBeenCalled();
    await agent.runAgent({
      resume: [{ interruptId: agent.pendingInterrupts[0].id, status: 'resolved', payload: { approved: true } }],
    });
    expect(contents(agent)).toEqual(['Refund', 'One moment.', 'refund', '{"paid":5}', 'Settled.']);
    expect(refund.execute).toHaveBeenCalledOnce();
  });

  test('drops an answer that broke off', async () => {
    const { url, signIn } = await serveAgent([], breakingModel('Wrong sta', 'Right.'));
    const agent = agentOf(url, await signIn(OWNER));
    await agent.runAgent();
    expect(contents(agent)).toEqual(['Refund', 'Right.']);
  });
});
