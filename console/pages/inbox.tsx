import { useState } from 'react';
import { client, filled, useApi } from '../api.ts';
import { Choice, Empty, Loaded } from '../parts/basics.tsx';
import { WaitCard } from '../parts/wait.tsx';
import { t } from '../words.ts';

const KINDS = [
  '',
  'approval',
  'unknown-outcome',
  'review',
  'escalation',
  'limit',
  'authorization',
  'input',
  'callback',
];
const MOST = 200;

export const useOpenWaits = (kind = '') =>
  useApi(client.waits.list, [{ ...filled({ kind }), limit: MOST, decidable: true }], 3000);

export function InboxPage() {
  const [kind, setKind] = useState('');
  const waits = useOpenWaits(kind);
  return (
    <div className="narrow">
      <div className="row">
        <Choice label={t('Kind', '类型')} options={KINDS} onChange={(event) => setKind(event.target.value)} />
      </div>
      {waits.data?.length === MOST && (
        <p className="quiet">{t(`These are the newest ${MOST}.`, `仅显示最新的 ${MOST} 条。`)}</p>
      )}
      <Loaded from={waits}>
        {(open) =>
          open.length === 0 ? (
            <Empty>{t('Nothing is waiting for you.', '没有待办事项。')}</Empty>
          ) : (
            // Oldest first, so that a new one does not move another under the pointer.
            open.toReversed().map((wait) => <WaitCard key={wait.id} wait={wait} onDecided={() => waits.mutate()} />)
          )
        }
      </Loaded>
    </div>
  );
}
