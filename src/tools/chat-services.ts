// What the tools that post to a chat share with alerts.
import { createHmac } from 'node:crypto';

/** Slack decodes these three and no others. Unescaped, `<!channel>` would notify everybody. */
export const slackText = (text: string): string =>
  text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');

export function signForDingtalk(webhook: string, secret: string | undefined, nowMs: number): URL {
  const url = new URL(webhook);
  if (!secret) return url;
  url.searchParams.set('timestamp', String(nowMs));
  url.searchParams.set('sign', createHmac('sha256', secret).update(`${nowMs}\n${secret}`).digest('base64'));
  return url;
}
