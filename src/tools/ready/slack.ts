// A message to a Slack channel, through an incoming webhook.
import { slackText } from '../chat-services.ts';
import { HttpClient } from '../kinds/http/client.ts';
import type { KindContext } from '../kinds/kind.ts';
import { defineTool } from '../tool.ts';
import { mentioned, messageSchema, postJson } from './webhook.ts';

// Slack cuts a text at 40,000 characters, and escaping can make one five times as long.
const LONGEST_TEXT = 7500;

export function slackTool(
  { webhook, people = {} }: { webhook: string; people?: Record<string, string> },
  { clock }: KindContext,
) {
  const url = new URL(webhook);
  const client = new HttpClient({}, url.pathname.split('/').slice(-1), clock);
  return defineTool({
    name: 'send_slack',
    description: "Posts a message to the team's Slack channel.",
    inputSchema: messageSchema(LONGEST_TEXT, people),
    effect: 'write',
    timeout: 20_000,
    outgoing: true,
    fixedRecipient: true,
    async execute({ text, mention = [] }, call) {
      const words = [...mentioned(people, mention).map((id) => `<@${id}>`), slackText(text)];
      // To show a preview Slack would fetch a link, which could carry data to whoever made the model write it.
      await postJson(client, url, { text: words.join(' '), unfurl_links: false, unfurl_media: false }, call);
      return { sent: true, mentioned: mention };
    },
  });
}
