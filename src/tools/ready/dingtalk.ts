// A message to a DingTalk group, through its custom robot.
import { ToolError } from '../../base/errors.ts';
import { isRecord, parseJson } from '../../base/json.ts';
import { signForDingtalk } from '../chat-services.ts';
import { HttpClient } from '../kinds/http/client.ts';
import type { KindContext } from '../kinds/kind.ts';
import { defineTool } from '../tool.ts';
import { mentioned, messageSchema, postJson } from './webhook.ts';

type Options = {
  webhook: string;
  secret?: string;
  keyword?: string;
  people?: Record<string, string | { userId: string }>;
};

// At three bytes for a Chinese character, this stays below the 20,000 bytes of a request.
const LONGEST_TEXT = 5000;
const SYSTEM_BUSY = -1;

/** DingTalk answers 200 whatever happened, and says the rest in the body. */
function checkAnswer(answer: unknown): void {
  const body = typeof answer === 'string' ? parseJson(answer) : answer;
  const { errcode, errmsg } = isRecord(body) ? body : {};
  const code = typeof errcode === 'string' ? Number.parseInt(errcode, 10) : errcode;
  if (code === 0) return;
  if (!Number.isInteger(code) || code === SYSTEM_BUSY)
    throw new Error('DingTalk did not say whether it posted the message.');
  throw new ToolError(`DingTalk refused the message: ${String(errmsg)} (${String(code)}).`);
}

export function dingtalkTool({ webhook, secret, keyword, people = {} }: Options, { clock }: KindContext) {
  const client = new HttpClient({}, [...new URL(webhook).searchParams.values()], clock);

  return defineTool({
    name: 'send_dingtalk',
    description: "Posts a message to the team's DingTalk group.",
    inputSchema: messageSchema(LONGEST_TEXT, people),
    effect: 'write',
    timeout: 20_000,
    outgoing: true,
    fixedRecipient: true,
    async execute({ text, mention = [] }, call) {
      const whom = mentioned(people, mention);
      const atMobiles = whom.filter((person) => typeof person === 'string');
      const atUserIds = whom.flatMap((person) => (typeof person === 'string' ? [] : person.userId));
      // A mention shows only if the text holds it too.
      const tags = [...atMobiles, ...atUserIds].map((id) => `@${id}`).join(' ');
      const content = [keyword && !text.includes(keyword) && keyword, text, tags].filter(Boolean).join('\n');
      const message = { msgtype: 'text', text: { content }, at: { atMobiles, atUserIds, isAtAll: false } };
      checkAnswer(await postJson(client, signForDingtalk(webhook, secret, clock.nowMs()), message, call));
      return { sent: true, mentioned: mention };
    },
  });
}
