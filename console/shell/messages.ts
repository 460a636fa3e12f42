import { ApiError } from '../../src/client/index.ts';
import { t } from '../words.ts';

export type Failure = { message: string; detail?: string; hint?: string; code?: string };

/** The API's own words for these are meant for a developer. */
const BY_CODE: Record<string, string> = {
  server_unreachable: t('The server cannot be reached. Try again in a moment.', '无法连接服务器，请稍后重试。'),
  unexpected_answer: t('The server is not answering properly. Try again in a moment.', '服务器响应异常，请稍后重试。'),
  invalid_link: t('This link has been used, or has expired.', '此链接已被使用或已过期。'),
  wait_changed: t(
    'The request changed while you were reading it, so nothing was decided.',
    '请求在你查看期间已变更，因此未作出决定。',
  ),
  wait_not_found: t('There is no such request, or you may not see it.', '该请求不存在，或你无权查看。'),
  memory_not_found: t('This memory is no longer there.', '此记忆已不存在。'),
  already_approved: t('You have approved this already. It needs a colleague too.', '你已批准过，还需其他同事批准。'),
  session_held: t('A colleague has taken over this conversation.', '此对话已由同事接管。'),
  session_changed: t(
    'The conversation has gone on since you looked, so it was not handed back.',
    '对话在你查看后已有新内容，因此未交还。',
  ),
  session_not_held: t('You do not hold this conversation.', '你未接管此对话。'),
};
const BY_STATUS: Record<number, string> = {
  401: t('That sign-in is not valid, or has expired.', '登录无效或已过期。'),
  403: t('You do not have permission to do this.', '你没有执行此操作的权限。'),
};

const withoutTicks = (text: string): string => text.replaceAll(/`([^`]*)`/g, '“$1”');
const namesCode = (text: string): boolean => /`[^`]*[(.{ ][^`]*`/.test(text);

/** What went wrong and, if a person can do it here, how to mend it. */
export function forPeople(error: Failure): { cause: string; mend?: string } {
  if (error instanceof SyntaxError) return { cause: t('That is not valid JSON.', '这不是有效的 JSON。') };
  const known = BY_CODE[error.code ?? ''];
  if (known) return { cause: known };
  const general = error instanceof ApiError ? BY_STATUS[error.status] : undefined;
  const cause = withoutTicks(error.detail ?? error.message);
  if (general) return { cause: general, mend: (error as ApiError).status === 403 ? cause : undefined };
  return { cause, mend: error.hint && !namesCode(error.hint) ? withoutTicks(error.hint) : undefined };
}
