import { lazy, Suspense } from 'react';
import type { BarsProps } from './bar-chart.tsx';
import { Card } from './basics.tsx';

const StackedBars = lazy(() => import('./bar-chart.tsx'));

/** A bar chart with scales and a legend. Its room is kept while the library loads, so nothing moves. */
export const Bars = (props: BarsProps) => (
  <Card title={props.title}>
    <div style={{ height: 230 }}>
      <Suspense>
        <StackedBars {...props} />
      </Suspense>
    </div>
  </Card>
);
