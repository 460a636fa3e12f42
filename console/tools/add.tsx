import { Card, Field } from '../parts/basics.tsx';
import { useAct } from '../shell/actions.tsx';
import { t } from '../words.ts';
import { ToolForm } from './form.tsx';

type Props = { hosts: string[]; secrets: string[]; onWritten: (name: string, text: string) => void };

const nameOf = (file: File): string =>
  file.name
    .replace(/\..*/, '')
    .replaceAll(/[^\w-]/g, '_')
    .slice(0, 64) || 'tools';

export function AddTools(props: Props) {
  const { act } = useAct();
  const read = (file?: File) =>
    file && void act({ about: file.name, work: async () => props.onWritten(nameOf(file), await file.text()) });
  return (
    <div className="columns">
      <Card title={t('Add an HTTP tool', '添加 HTTP 工具')}>
        <ToolForm {...props} />
        <small className="quiet">
          {t('Allowed hosts:', '允许的主机：')} {props.hosts.join(', ')}
        </small>
      </Card>
      <Card title={t('Add from a file', '从文件添加')}>
        <div
          className="drop"
          onDragOver={(event) => event.preventDefault()}
          onDrop={(event) => {
            event.preventDefault();
            read(event.dataTransfer.files[0]);
          }}
        >
          <Field
            label={t('Drop a YAML or OpenAPI file here, or choose one', '将 YAML 或 OpenAPI 文件拖到此处，或选择文件')}
            type="file"
            onChange={(event) => read(event.target.files?.[0])}
          />
        </div>
      </Card>
    </div>
  );
}
