import type { Wait } from '../../src/client/index.ts';
import { addTerms, t, term } from '../words.ts';

export type Verb = Wait['actions'][number];
type Closure = NonNullable<Wait['closed']>;

addTerms({
  succeeded: t('succeeded', '成功'),
  unanswered: t('unanswered', '未回复'),
  fork: t('fork', '分叉'),
  confirmation: t('confirmation', '确认'),
});

const LABELS: Record<Verb, string> = {
  approve: t('Approve', '批准'),
  deny: t('Deny', '拒绝'),
  retry: t('Try again', '重试'),
  resolve: t('Give this result', '提交结果'),
};
const BY_KIND: Partial<Record<Wait['kind'], Partial<typeof LABELS>>> = {
  'unknown-outcome': {
    resolve: t('It happened', '已执行'),
    retry: t('It did not: run it again', '未执行，重新执行'),
    deny: t('It did not: leave it', '未执行，不再执行'),
  },
  input: { resolve: t('Send the answer', '提交回答'), deny: t('Decline', '拒绝回答') },
};

export const labelOf = ({ kind }: Wait, verb: Verb): string => BY_KIND[kind]?.[verb] ?? LABELS[verb];

const PAST: Record<Closure['action'], string> = {
  approve: t('Approved', '已批准'),
  deny: t('Denied', '已拒绝'),
  retry: t('Tried again', '已重试'),
  resolve: t('Settled', '已确认'),
  withdraw: t('Withdrawn', '已撤回'),
  expire: t('Expired', '已过期'),
};
const OF_TRANSFER: Partial<typeof PAST> = { approve: t('Taken over', '已接管'), deny: t('Handed back', '已交还') };

export const nameOf = (by: Closure['by']): string | undefined =>
  typeof by === 'object' ? by.id : by === 'operator' ? t('the operator', '运维人员') : undefined;

/** Who decided what. */
export function verdictOf({ kind, closed }: Wait): string | undefined {
  if (!closed) return undefined;
  const [what, who] = [(kind === 'transfer' && OF_TRANSFER[closed.action]) || PAST[closed.action], nameOf(closed.by)];
  return who ? t(`${what} by ${who}`, `${who} ${what}`) : what;
}

export const OUTCOMES: Record<NonNullable<Wait['outcome']>['status'], string> = {
  pending: t('The call has not finished yet.', '调用尚未完成。'),
  succeeded: t('The call succeeded.', '调用成功。'),
  failed: t('The call failed.', '调用失败。'),
  'not-run': t('The call was not made.', '调用未执行。'),
  unknown: t('It is not known whether the call took effect.', '调用是否生效尚不确定。'),
};

export const subjectOf = ({ tool, kind, user }: Wait): string =>
  t(`${tool ?? term(kind)} for ${user.id}`, `${user.id} 的 ${tool ?? term(kind)}`);

/** Arguments on one line. */
export const briefly = (args: unknown): string =>
  Object.entries(args && typeof args === 'object' ? args : {})
    .map(([name, value]) => `${name} ${typeof value === 'string' ? value : JSON.stringify(value)}`)
    .join(' · ');
