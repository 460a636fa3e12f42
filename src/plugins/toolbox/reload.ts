// Keeps the registry current while the harness is open.
import { messageOf } from '../../base/errors.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import { recordAudit } from '../../kernel/runtime/trail.ts';
import type { ReloadReport } from '../../tools/config/catalog.ts';
import { findWarnings } from '../../tools/review.ts';
import type { Tool } from '../../tools/tool.ts';

// Looking works where file events do not: on network mounts, and through the links that Kubernetes swaps.
const LOOK_EVERY_MS = 500;
const MOST_WARNINGS = 10;

export function warnOf(tools: readonly Tool[], { roles, log }: Host['deployment']): void {
  const findings = tools.flatMap((tool) => findWarnings(tool, roles));
  for (const { tool, code, message } of findings.slice(0, MOST_WARNINGS))
    log({ level: 'warn', code, message: `${tool} ${message}` });
  const message = `${findings.length - MOST_WARNINGS} more warnings about tools. \`longrein tools check\` lists them.`;
  if (findings.length > MOST_WARNINGS) log({ level: 'warn', code: 'tool_warnings', message });
}

export function keepCurrent(host: Host, watches: boolean): { reload: () => Promise<ReloadReport>; stop: () => void } {
  const { tools } = host.deployment;
  let lastErrors: string[] = [];

  async function reload(whenSettled: boolean): Promise<ReloadReport> {
    const report = await tools.reload({ whenSettled });
    for (const error of report.errors.filter((each) => !lastErrors.includes(each))) {
      const message = `${error} Its last good version stays in use.`;
      tools.log({ level: 'error', code: 'tool_reload_failed', alert: true, message });
    }
    lastErrors = report.errors;
    warnOf(
      [...report.added, ...report.changed].flatMap((name) => tools.get(name) ?? []),
      host.deployment,
    );
    for (const change of ['added', 'changed', 'removed'] as const) {
      if (report[change].length === 0) continue;
      const entry = {
        who: 'operator',
        action: `tool.${change}`,
        object: report[change].join(', '),
        verdict: 'allowed',
      } as const;
      await recordAudit(host.runtime.services, entry);
    }
    return report;
  }

  let timer: NodeJS.Timeout | undefined;
  function look(): void {
    void reload(true)
      .catch((error: unknown) => tools.log({ level: 'error', code: 'tool_reload_failed', message: messageOf(error) }))
      .then(() => timer?.refresh());
  }
  // Files change in real time, whatever the harness's clock says, and looking must not keep a process alive.
  if (watches && tools.hasFiles) timer = setTimeout(look, LOOK_EVERY_MS).unref();

  return {
    reload: () => reload(false),
    stop() {
      clearTimeout(timer);
      timer = undefined;
    },
  };
}
