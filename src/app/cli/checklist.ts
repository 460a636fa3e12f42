// The checklist for production. docs/production.md has the same items, in the same order.
import { isAbsolute } from 'node:path';
import { isGranted } from '../../base/permissions.ts';
import { type Finding, ok } from '../../kernel/cli/finding.ts';
import { oneLine } from '../../kernel/cli/terminal.ts';
import { DECIDE } from '../../kernel/runtime/verdicts.ts';
import { isPostgres } from '../../kernel/stores/open.ts';
import { findAdvice } from '../../tools/review.ts';
import type { Project } from '../harness.ts';

type Item = {
  name: string;
  /** What should be true. */
  goal: string;
  /** What to do, unless it is true. */
  todo(project: Project): string | false | undefined | Promise<string | false | undefined>;
};

const naming = (names: readonly string[], say: (names: string) => string): string | false =>
  names.length > 0 && say(oneLine(names.join(', '), 120));

/** The tools for which `tools check` gives this advice. Asking for a person changes nothing outside. */
const advised = ({ tools }: Project, code: string): string[] =>
  tools.all
    .filter((tool) => tool.kind !== 'transfer_to_person' && findAdvice(tool).some((each) => each.code === code))
    .map(({ name }) => name);

async function isUnverified(store: string): Promise<boolean> {
  if (!isPostgres(store)) return false;
  const { where, transports } = (await import('../../base/postgres/url.ts')).readUrl(store);
  if (/^(\/|(localhost|127\.0\.0\.1|\[?::1]?):)/.test(where)) return false;
  return !transports.every((tls) => tls && tls.rejectUnauthorized && !tls.checkServerIdentity);
}

function lacksApprover({ tools, roles }: Project): string[] {
  const anyone = { id: 'anyone', roles: [...roles.keys()] };
  const isDecidable = ({ approval }: (typeof tools.all)[number]): boolean =>
    !approval ||
    (approval.confirm === true && !approval.by && !approval.count) ||
    [DECIDE, approval.by ?? DECIDE].every((permission) => isGranted(roles, anyone, permission));
  return tools.all.filter((tool) => !isDecidable(tool)).map(({ name }) => name);
}

const announcesWaits = ({ hooks, config }: Project): boolean =>
  hooks.some(({ onWait }) => onWait) || Object.values(config.channels ?? {}).some(({ waits }) => waits);

export const CHECKLIST: readonly Item[] = [
  {
    name: 'store',
    goal: 'The store outlives the process, and a remote one is reached over verified TLS.',
    todo: async ({ store }) =>
      store === ':memory:'
        ? 'Name a file or a postgres:// URL as the `store`.'
        : (await isUnverified(store)) && "Add `sslmode=verify-full` to the store's URL.",
  },
  {
    name: 'key',
    goal: 'The master key is kept apart from the store.',
    todo: ({ key, store }) =>
      !key &&
      !process.env.LONGREIN_KEY &&
      `Set LONGREIN_KEY from your secret manager${isAbsolute(store) ? ', to the key in the .key file beside the store' : ''}.`,
  },
  {
    name: 'erasures',
    goal: 'A restore cannot bring an erased user back.',
    todo: ({ config }) =>
      !config.erasures && !config.artifacts && "Set `erasures` to a folder that outlives the store's disk.",
  },
  {
    name: 'sign-in',
    goal: 'Users sign in through your own identity provider.',
    todo: ({ config }) => !config.auth?.issuer && 'Set `auth.issuer`, unless your own app says who the user is.',
  },
  {
    name: 'permissions',
    goal: 'Each tool that changes something needs a permission or an approval.',
    todo: (project) =>
      naming(advised(project, 'open_write'), (names) => `Give ${names} \`permissions\` or \`approval\`.`),
  },
  {
    name: 'identity',
    goal: 'The model does not choose whose data a tool reaches.',
    todo: (project) =>
      naming(advised(project, 'unbound_identity'), (names) => `Use \`bind\` for the caller's own id in ${names}.`),
  },
  {
    name: 'once',
    goal: 'No write can be made again from another chat.',
    todo: (project) =>
      naming(advised(project, 'no_once'), (names) => `Give ${names} \`once\`, or \`repeatable: true\`.`),
  },
  {
    name: 'reconcile',
    goal: 'Each write can find out whether it happened.',
    todo: (project) =>
      naming(
        advised(project, 'no_reconcile'),
        (names) => `Give ${names} \`reconcile\`, or a person must settle each crash.`,
      ),
  },
  {
    name: 'approvers',
    goal: 'Some role may decide each approval.',
    todo: (project) =>
      naming(lacksApprover(project), (names) => `Grant a role \`${DECIDE}\`, and any \`approval.by\` of ${names}.`),
  },
  {
    name: 'waits',
    goal: 'Somebody is told when a run waits.',
    todo: (project) =>
      project.tools.all.some(({ approval, effect }) => approval ?? effect === 'write') &&
      !announcesWaits(project) &&
      'Add an `onWait` hook or `waits` on a channel, unless your staff watch the Inbox.',
  },
  {
    name: 'models',
    goal: 'Each agent has a second model for when the first is down.',
    todo: ({ agents }) =>
      naming(
        [...agents].flatMap(([name, { routes }]) => (routes.length > 1 ? [] : name)),
        (names) => `Give ${names} a list, as in \`model: [main, spare]\`.`,
      ),
  },
  {
    name: 'spending',
    goal: 'Spending has a limit.',
    todo: ({ agents, config }) =>
      agents.size > 0 && !config.budgets?.length && 'Set `budgets` for each user or tenant.',
  },
  {
    name: 'masking',
    goal: 'Models see no card numbers, national ids or secrets.',
    todo: ({ config }) => config.pii === false && 'Remove `pii: false`.',
  },
  {
    name: 'alerts',
    goal: 'Alerts reach a person.',
    todo: ({ config }) => !config.alerts?.webhook && 'Set `alerts.webhook`.',
  },
  {
    name: 'retention',
    goal: 'Old conversations are removed.',
    todo: ({ config }) => config.retention === undefined && 'Set `retention`, unless you must keep them for ever.',
  },
];

/** An item that is not met is only a warning, since a team may have good reason to leave it. */
export const runChecklist = (project: Project): Promise<Finding[]> =>
  Promise.all(
    CHECKLIST.map(async (item): Promise<Finding> => {
      const message = await item.todo(project);
      return message ? { check: item.name, status: 'warn', message } : ok(item.name, item.goal);
    }),
  );
