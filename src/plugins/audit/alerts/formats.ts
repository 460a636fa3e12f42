// How each chat service wants an alert, and how it says that it did not take one.
import { createHmac } from 'node:crypto';
import { isRecord, parseJson } from '../../../base/json.ts';
import { signForDingtalk, slackText } from '../../../tools/chat-services.ts';
import type { Alert } from './alert.ts';

export const FORMATS = ['json', 'slack', 'dingtalk', 'feishu', 'wecom'] as const;
type Format = (typeof FORMATS)[number];

export type Webhook = { url: string; headers?: Record<string, string>; format?: Format; secret?: string };

const HOSTS: Record<string, Format> = {
  'hooks.slack.com': 'slack',
  'oapi.dingtalk.com': 'dingtalk',
  'open.feishu.cn': 'feishu',
  'open.larksuite.com': 'feishu',
  'qyapi.weixin.qq.com': 'wecom',
};
const LONGEST_MESSAGE = 2000;
const LONGEST_WECOM_BYTES = 2048;
/** "Busy" or "too fast", in DingTalk's, WeCom's and Feishu's codes. */
const MAY_PASS = new Set([-1, 130_101, 410_100, 45_009, 11_232]);

export const formatOf = ({ url, format }: Webhook): Format => format ?? HOSTS[new URL(url).hostname] ?? 'json';

/** Feishu and WeCom read `<at …>` and `<@all>` as mentions, and have no escape for them. */
const withoutTags = (text: string): string => text.replaceAll('<', '‹').replaceAll('>', '›');

const cutToBytes = (text: string, most: number): string =>
  text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(most)).read);

function signForFeishu(secret: string, nowMs: number): object {
  const timestamp = String(Math.floor(nowMs / 1000));
  return { timestamp, sign: createHmac('sha256', `${timestamp}\n${secret}`).digest('base64') };
}

/** Signatures go stale, so each try has its own. */
export function requestFor(webhook: Webhook, alert: Alert, nowMs: number): { url: string | URL; body: object } {
  const { url, secret } = webhook;
  const message = alert.message.slice(0, LONGEST_MESSAGE).toWellFormed();
  const line = `${alert.code}${alert.count > 1 ? ` (${alert.count} more)` : ''}: ${message}`;
  const text = [`Longrein ${line}`, alert.runIds[0] && `Runs: ${alert.runIds.join(', ')}`].filter(Boolean).join('\n');
  switch (formatOf(webhook)) {
    case 'json':
      return { url, body: { text: slackText(line), ...alert, message } };
    case 'slack':
      return { url, body: { text: slackText(text), unfurl_links: false, unfurl_media: false } };
    case 'dingtalk':
      return { url: signForDingtalk(url, secret, nowMs), body: { msgtype: 'text', text: { content: text } } };
    case 'feishu': {
      const signature = secret && signForFeishu(secret, nowMs);
      return { url, body: { ...signature, msg_type: 'text', content: { text: withoutTags(text) } } };
    }
    case 'wecom':
      return { url, body: { msgtype: 'text', text: { content: cutToBytes(withoutTags(text), LONGEST_WECOM_BYTES) } } };
  }
}

/** The robots answer 200 whatever happened, also behind a relay whose format is not known. */
export function refusalIn(webhook: Webhook, answer: string): { reason: string; mayPass: boolean } | undefined {
  const parsed = parseJson(answer);
  const body = isRecord(parsed) ? parsed : {};
  const code = body.errcode ?? (formatOf(webhook) === 'feishu' ? body.code : undefined) ?? 0;
  if (Number(code) === 0 && body.ok !== false) return undefined;
  const said = JSON.stringify(body.errmsg ?? body.msg ?? body.error ?? '').slice(0, 200);
  return { reason: `it refused the alert: ${said} (${JSON.stringify(code)})`, mayPass: MAY_PASS.has(Number(code)) };
}
