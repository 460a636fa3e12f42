import { useState } from 'react';
import { client } from '../api.ts';
import { Area, Card, Choice, Field, Form } from '../parts/basics.tsx';
import { t } from '../words.ts';

type Props = { hosts: string[]; secrets: string[]; taken: string[]; onAdded: () => Promise<unknown> };

/** JSON is YAML too. Each `{name}` of the URL is an argument, like those that are listed. */
function declarationOf({
  name,
  description,
  method,
  url = '',
  more = '',
  secret,
  approval,
}: Record<string, string>): string {
  const names = [...new Set([...(url.match(/(?<=\{)\w+(?=\})/g) ?? []), ...more.split(/[\s,]+/).filter(Boolean)])];
  const properties = Object.fromEntries(names.map((each) => [each, { type: 'string' }]));
  return JSON.stringify({
    name,
    description,
    input_schema: { type: 'object', properties, required: names },
    http: { method, url, ...(secret && { auth: { bearer: `\${${secret}}` } }) },
    ...(approval && { approval: true }),
  });
}

export function AddTools({ hosts, secrets, taken, onAdded }: Props) {
  const [file, setFile] = useState<{ name: string; text: string }>();
  const read = (given?: File) =>
    void given
      ?.text()
      .then((text) => setFile({ name: given.name.replace(/\..*/, '').replaceAll(/[^\w-]/g, '_'), text }));
  const secret = <Choice label={t('Bearer secret', 'Bearer 密钥')} none="–" name="secret" options={['', ...secrets]} />;

  async function add(name: string, body: Parameters<typeof client.declarations.put>[1]): Promise<void> {
    if (taken.includes(name) && !confirm(t(`Replace ${name}?`, `替换 ${name}？`))) return;
    await client.declarations.put(name, body);
    setFile(undefined);
    await onAdded();
  }

  return (
    <div className="columns">
      <Card title={t('Add an HTTP tool', '添加 HTTP 工具')}>
        <Form
          submit={t('Add the tool', '添加工具')}
          onSubmit={(values) => add(values.name!, { text: declarationOf(values) })}
        >
          <Field label={t('Name', '名称')} name="name" required />
          <Field label={t('Description', '描述')} name="description" required />
          <Choice label={t('Method', '方法')} name="method" options={['GET', 'POST', 'PUT', 'PATCH', 'DELETE']} />
          <Field label="URL" name="url" placeholder={`https://${hosts[0]}/orders/{id}`} size={36} required />
          <Field label={t('Further arguments', '其他参数')} name="more" placeholder="amount, reason" />
          {secret}
          <Field label={t('Needs approval', '需要审批')} name="approval" type="checkbox" />
        </Form>
        <small className="quiet">
          {t('Allowed hosts:', '允许的主机：')} {hosts.join(', ')}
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
        {file && (
          <Form
            key={file.name + file.text}
            submit={t('Add these tools', '添加这些工具')}
            onSubmit={(values) =>
              add(file.name, {
                text: values.text!,
                baseUrl: values.baseUrl || undefined,
                secret: values.secret || undefined,
              })
            }
          >
            <Area label={file.name} name="text" defaultValue={file.text} />
            {/["']?\b(openapi|swagger)["']?\s*:/.test(file.text) && (
              <>
                <Field label={t('Base URL', '服务地址')} name="baseUrl" required />
                {secret}
              </>
            )}
          </Form>
        )}
      </Card>
    </div>
  );
}
