import { useState } from 'react';
import type { ToolInfo } from '../../src/plugins/toolbox/api.ts';
import { Badge } from '../parts/basics.tsx';
import { SchemaForm } from '../parts/schema-form.tsx';
import { useAct } from '../shell/actions.tsx';
import { useDraft } from '../shell/drafts.ts';
import { asText, t } from '../words.ts';

type Props = { tool: ToolInfo & { permissions?: string[] }; call: (args: Record<string, unknown>) => Promise<unknown> };

/** A tool, which opens to a form for calling it. */
export function TryTool({ tool: { name, description, effect, inputSchema, permissions = [] }, call }: Props) {
  const [args, setArgs] = useDraft<Record<string, unknown>>(`tool/arguments/${name}`, {});
  const [result, setResult] = useState<string>();
  const [isOpen, setOpen] = useState(false);
  const { act, isBusy } = useAct();
  const question = {
    title: t(`This really runs ${name}. Go on?`, `这会真实执行 ${name}。继续？`),
    detail: <pre>{asText(args)}</pre>,
    yes: t('Run it', '执行'),
  };
  async function work(): Promise<void> {
    setResult(undefined);
    setResult(asText(await call(args)) || t('Done.', '已完成。'));
  }
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <strong>{name}</strong> <Badge word={effect} /> <span className="quiet">{description}</span>
        {permissions.length > 0 && t(` Needs ${permissions.join(', ')}.`, ` 需要权限 ${permissions.join('、')}。`)}
      </summary>
      {isOpen && (
        <SchemaForm
          schema={inputSchema}
          value={args}
          onChange={(value) => setArgs(value as Record<string, unknown>)}
          onSubmit={() => void act({ work, about: name, confirm: effect === 'read' ? undefined : question })}
        >
          <button aria-disabled={isBusy}>{t('Try it', '试用')}</button>
        </SchemaForm>
      )}
      {result !== undefined && (
        <pre role="status" tabIndex={0}>
          {result}
        </pre>
      )}
    </details>
  );
}
