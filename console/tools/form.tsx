// The form that writes one HTTP tool's declaration.
import { Choice, Field, Form } from '../parts/basics.tsx';
import { useDraft } from '../shell/drafts.ts';
import { addTerms, t } from '../words.ts';

type Argument = { name: string; type: string; description: string; isRequired: boolean };

const BLANK = {
  name: '',
  description: '',
  method: 'GET',
  url: '',
  secret: '',
  permissions: '',
  approval: false,
  args: [] as Argument[],
};
const TYPES: Record<string, object> = {
  string: { type: 'string' },
  number: { type: 'number' },
  integer: { type: 'integer' },
  boolean: { type: 'boolean' },
  array: { type: 'array', items: { type: 'string' } },
};
addTerms({
  string: t('text', '文本'),
  number: t('number', '数字'),
  integer: t('whole number', '整数'),
  boolean: t('yes or no', '是或否'),
  array: t('list of texts', '文本列表'),
});

export const listOf = (typed: string): string[] => typed.split(/[\s,，]+/).filter(Boolean);
const argument = (name: string): Argument => ({ name, type: 'string', description: '', isRequired: true });

/** JSON is YAML too. Each `{name}` of the URL is a required argument, and a text unless it is listed. */
function declarationOf({ name, description, method, url, secret, permissions, approval, args }: typeof BLANK): string {
  const inUrl: string[] = url.match(/(?<=\{)\w+(?=\})/g) ?? [];
  const all = [...inUrl.map(argument), ...args];
  const properties = Object.fromEntries(
    all.map((each) => [each.name, { ...TYPES[each.type], description: each.description || undefined }]),
  );
  const required = [...new Set(all.flatMap((each) => (each.isRequired ? each.name : [])))];
  const declared = {
    name,
    description,
    input_schema: { type: 'object', properties, required },
    http: { method, url, ...(secret && { auth: { bearer: `\${${secret}}` } }) },
    ...(permissions.trim() && { permissions: listOf(permissions) }),
    ...(approval && { approval }),
  };
  return JSON.stringify(declared, null, 2);
}

export function ToolForm(props: {
  hosts: string[];
  secrets: string[];
  onWritten: (name: string, text: string) => void;
}) {
  const [form, setForm] = useDraft('tool/form', BLANK);
  const bound = (key: Exclude<keyof typeof BLANK, 'approval' | 'args'>) => ({
    value: form[key],
    onChange: (event: { target: { value: string } }) => setForm({ ...form, [key]: event.target.value }),
  });
  const setArgs = (args: Argument[]) => setForm({ ...form, args });
  return (
    <Form submit={t('Review and try', '检查并试用')} onSubmit={() => props.onWritten(form.name, declarationOf(form))}>
      <Field label={t('Name', '名称')} {...bound('name')} pattern="[\w\-]{1,64}" required />
      <Field label={t('Description', '描述')} {...bound('description')} required />
      <Choice label={t('Method', '方法')} {...bound('method')} options={['GET', 'POST', 'PUT', 'PATCH', 'DELETE']} />
      <Field
        label={t('URL', '地址')}
        {...bound('url')}
        placeholder={`https://${props.hosts[0]}/orders/{id}`}
        required
      />
      <Choice
        label={t('Bearer secret', 'Bearer 密钥')}
        {...bound('secret')}
        none="–"
        options={['', ...props.secrets]}
      />
      <Field label={t('Permissions', '所需权限')} {...bound('permissions')} placeholder="orders:read" />
      <Field
        label={t('Needs approval', '需要审批')}
        type="checkbox"
        checked={form.approval}
        onChange={(event) => setForm({ ...form, approval: event.target.checked })}
      />
      {form.args.map((each, index) => {
        const change = (changes: Partial<Argument>) => setArgs(form.args.with(index, { ...each, ...changes }));
        return (
          <div
            key={index}
            className="row wide"
            role="group"
            aria-label={t(`Argument ${index + 1}`, `参数 ${index + 1}`)}
          >
            <Field
              label={t('Argument', '参数名')}
              size={10}
              value={each.name}
              onChange={(event) => change({ name: event.target.value.trim() })}
              required
            />
            <Choice
              label={t('Type', '类型')}
              options={Object.keys(TYPES)}
              value={each.type}
              onChange={(event) => change({ type: event.target.value })}
            />
            <Field
              label={t('Meaning', '含义')}
              size={12}
              value={each.description}
              onChange={(event) => change({ description: event.target.value })}
            />
            <Field
              label={t('Required', '必填')}
              type="checkbox"
              checked={each.isRequired}
              onChange={(event) => change({ isRequired: event.target.checked })}
            />
            <button type="button" onClick={({ detail }) => detail < 2 && setArgs(form.args.toSpliced(index, 1))}>
              {t('Take out', '移除')}
            </button>
          </div>
        );
      })}
      <button type="button" onClick={() => setArgs([...form.args, argument('')])}>
        {t('Add an argument', '添加参数')}
      </button>
    </Form>
  );
}
