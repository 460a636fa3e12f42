import type { Run, Wait } from '../../src/client/index.ts';
import { useApi } from '../api.ts';
import { readCase } from '../desk/live.ts';
import { RequestForm } from '../desk/request.tsx';

/** The desk's form for one wait, for pages that show it among other things. */
export function WaitCard({ wait, onDecided }: { wait: Wait; onDecided: (run: Run) => unknown }) {
  const { data, error, mutate } = useApi(readCase, [{ wait: wait.id }], 3000);
  // Those who may read a run but not decide its waits are refused the case.
  const request = data?.request ?? (error && { wait, allowed: [] });
  return (
    request && (
      <RequestForm
        key={String(!data)}
        request={request}
        isFork={data?.isFork ?? false}
        onDecided={(run) => Promise.all([mutate(), onDecided(run)])}
      />
    )
  );
}
