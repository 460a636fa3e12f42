// An eval's run and a fork are real runs, in sessions that are set apart by their names. A child's starts with its parent's.
export const DRY_RUN_SESSION = 'rehearsal_';

export const isDryRun = ({ session }: { session: string }): boolean => session.startsWith(DRY_RUN_SESSION);
