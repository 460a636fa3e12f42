// What the session's user is told in place of an answer. A wait's own `message` is written for staff.
import type { Run, WaitKind } from '../run.ts';

type Waiting = {
  kind: WaitKind | 'child';
  message: string;
  credential?: string;
  confirm?: 'user' | 'staff';
};

const AT_WORK = 'I am still working on this, and will get back to you here.';
const CHECKED = 'A colleague has to check this before I can go on. You will hear from us here.';

const NOTICES: Record<Waiting['kind'], string | ((wait: Waiting) => string)> = {
  approval: ({ confirm }) =>
    confirm === 'user'
      ? 'Please confirm this before I go on.'
      : 'This needs approval before I can go on. You will hear from us here.',
  'unknown-outcome':
    'I could not confirm whether that went through. A colleague will check, so please do not try it again meanwhile.',
  escalation: 'That did not work, so I have passed it to a colleague. You will hear from us here.',
  review: CHECKED,
  limit: CHECKED,
  authorization: ({ credential }) => `Please connect your ${credential} account so that I can go on.`,
  input: ({ message }) => message,
  transfer: 'I am passing you to a colleague, who will answer you here.',
  callback: AT_WORK,
  timer: AT_WORK,
  child: AT_WORK,
};

export const NOBODY_CAME = 'I am sorry, none of my colleagues is free right now. I can go on helping you here.';
export const COULD_NOT_FINISH = 'I am sorry, I could not finish that. Please try again.';

export function noticeOf(wait: Waiting): string {
  const notice = NOTICES[wait.kind];
  return typeof notice === 'string' ? notice : notice(wait);
}

/** What a chat shows after the run's text. In a held session a person answers, so nothing stands in for that. */
export function noticesFor({ status, waits, text, held }: Pick<Run, 'status' | 'waits' | 'text' | 'held'>): string[] {
  // Of a wait in the background the model has told in its own words, unless the run made way before it could.
  const isMute = status === 'completed' && !held && !text.trim();
  const untold = waits.filter(
    ({ kind, background }) => isMute || kind === 'transfer' || (status === 'waiting' && !background),
  );
  return [...new Set(untold.map(noticeOf))];
}
