import type { Run } from '../../src/kernel/runtime/run.ts';
import { client } from '../api.ts';
import { Action, Field, Form } from '../parts/basics.tsx';
import { useDraft } from '../shell/drafts.ts';
import { useCan } from '../shell/me.ts';
import { t, term } from '../words.ts';
import { titleOf } from './list.tsx';

type Limits = NonNullable<NonNullable<Parameters<typeof client.resume>[1]>['limits']>;

/** By the code with which a run stops at it. `unit` turns what is typed into what the API takes. */
const LIMITS: Record<string, { name: keyof Limits; label: string; unit?: number }> = {
  steps_limit: { name: 'steps', label: t('New limit of steps', '新的步数上限') },
  time_limit: { name: 'time', label: t('New limit of seconds', '新的时间上限（秒）'), unit: 1000 },
  tokens_limit: { name: 'tokens', label: t('New limit of tokens', '新的词元上限') },
  cost_limit: { name: 'cost', label: t('New limit of cost, in USD', '新的费用上限（美元）') },
  tool_calls_limit: { name: 'toolCalls', label: t('New limit of tool calls', '新的工具调用上限') },
  repeats_limit: { name: 'repeats', label: t('New limit of repeats', '新的重复次数上限') },
};

/** Lets a failed run go on, or a stopped one with the limit that stopped it raised. */
export function Resume({ run, onChange }: { run: Run; onChange: () => unknown }) {
  const [raised, setRaised] = useDraft(`limit/${run.id}`, '');
  const can = useCan();
  const limit = LIMITS[run.error?.code ?? ''];
  const resume = (limits?: Limits) => client.resume(run.id, { limits }).finally(onChange);
  const act = {
    about: titleOf(run),
    done: (after: unknown) => {
      const status = term((after as Run).status);
      return t(`The run was resumed. Its status: ${status}.`, `运行已恢复，当前状态：${status}。`);
    },
  };
  if (!limit)
    return (
      <div className="row">
        <Action {...act} primary work={() => resume()}>
          {t('Resume', '恢复')}
        </Action>
      </div>
    );
  return (
    can('runs:manage') && (
      <Form
        {...act}
        submit={t('Resume', '恢复')}
        onSubmit={() => resume({ [limit.name]: Number(raised) * (limit.unit ?? 1) })}
      >
        <Field
          label={limit.label}
          type="number"
          min={0}
          step={limit.name === 'cost' ? 'any' : 1}
          required
          value={raised}
          onChange={(event) => setRaised(event.target.value)}
        />
      </Form>
    )
  );
}
