import type { Reporter, TestModule } from 'vitest/node';

/** Ends a run with the suites that it skipped for want of something, since the summary only counts them. */
export default class NameSkipped implements Reporter {
  onTestRunEnd(modules: readonly TestModule[]) {
    const lines = modules.flatMap((module) =>
      [...module.children.allTests('skipped')]
        .filter(({ name }) => name.includes('(needs '))
        .map(({ fullName }) => `  ${module.relativeModuleId}: ${fullName}`),
    );
    if (lines.length > 0) console.log(['Skipped:', ...lines.toSorted()].join('\n'));
  }
}
