// Each text stands beside its translation, so that neither can be missing.
export const language =
  localStorage.getItem('longrein.language') ?? (navigator.language.startsWith('zh') ? 'zh' : 'en');

export const t = (english: string, chinese: string): string => (language === 'zh' ? chinese : english);

const TERMS: Record<string, string> = {
  queued: t('queued', '排队中'),
  running: t('running', '运行中'),
  waiting: t('waiting', '等待中'),
  completed: t('completed', '已完成'),
  stopped: t('stopped', '已停止'),
  failed: t('failed', '失败'),
  cancelled: t('cancelled', '已取消'),
  approval: t('approval', '审批'),
  'unknown-outcome': t('unknown outcome', '结果未知'),
  limit: t('limit', '限额'),
  review: t('review', '复核'),
  escalation: t('escalation', '转人工'),
  authorization: t('authorization', '授权'),
  input: t('question', '提问'),
  callback: t('callback', '回调'),
  transfer: t('transfer', '转人工接待'),
  timer: t('timer', '定时'),
  read: t('read', '只读'),
  idempotent: t('idempotent', '幂等'),
  write: t('write', '写入'),
  allowed: t('allowed', '允许'),
  refused: t('refused', '拒绝'),
  done: t('done', '完成'),
  profile: t('profile', '画像'),
  event: t('event', '事件'),
  session: t('session', '会话'),
  knowledge: t('knowledge', '知识'),
  lesson: t('lesson', '经验'),
  ok: t('ok', '正常'),
  pending: t('pending', '待处理'),
  unknown: t('unknown', '未知'),
  resolved: t('resolved', '已确认'),
  approved: t('approved', '已批准'),
  denied: t('denied', '已驳回'),
  expired: t('expired', '已过期'),
  duplicate: t('duplicate', '重复'),
  user: t('user', '用户'),
  assistant: t('assistant', '助手'),
  tool: t('tool', '工具'),
  better: t('better', '变好'),
  worse: t('worse', '变差'),
  accepted: t('accepted', '已受理'),
  invalid: t('invalid', '无效'),
  breaker_open: t('breaker open', '已熔断'),
  queue_long: t('long queue', '队列过长'),
};

/** A page adds the API's words that only it shows. */
export const addTerms = (terms: Record<string, string>): void => void Object.assign(TERMS, terms);

/** A word of the API's, as a person reads it. */
export const term = (word: string): string => (Object.hasOwn(TERMS, word) ? TERMS[word]! : word);

export const locale = language === 'zh' ? 'zh-CN' : 'en-GB';
const TIME = new Intl.DateTimeFormat(locale, {
  day: 'numeric',
  month: 'short',
  year: 'numeric',
  hour: '2-digit',
  minute: '2-digit',
  second: '2-digit',
  timeZoneName: 'short',
});

export const zone = TIME.resolvedOptions().timeZone;
export const time = (at: string | number): string => TIME.format(new Date(at));
export const day = (at: string | number | Date): string =>
  new Date(at).toLocaleDateString(locale, { dateStyle: 'medium' });
export const count = (value: number): string => value.toLocaleString(locale);
export const money = (usd?: number): string =>
  usd === undefined ? '–' : `$${usd.toFixed(usd > 0 && usd < 1 ? 4 : 2)}`;
export const percent = (share: number): string => `${Math.round(share * 100)}%`;
export const asText = (value: unknown): string =>
  typeof value === 'string' ? value : (JSON.stringify(value, null, 2) ?? '');

export function jsonOrText(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 120_000) return `${(ms / 1000).toFixed(1)} s`;
  return ms < 7_200_000 ? `${Math.round(ms / 60_000)} min` : `${(ms / 3_600_000).toFixed(1)} h`;
}
