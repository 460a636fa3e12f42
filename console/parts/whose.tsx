import type { ReactNode } from 'react';
import { useMe } from '../shell/me.ts';
import { t } from '../words.ts';

/** Says whose runs the figures beneath it count. */
export function Whose({ children }: { children?: ReactNode }) {
  const { tenant } = useMe();
  return (
    <p className="quiet">
      {tenant
        ? t(`For the tenant ${tenant}, without evals and forks.`, `仅统计租户 ${tenant}，不含评测和分叉。`)
        : t('For users with no tenant, without evals and forks.', '仅统计无租户的用户，不含评测和分叉。')}{' '}
      {children}
    </p>
  );
}
