// A scripted stand-in for a model. It words the record and the policy that it is given, and knows nothing else.
import { scriptedModel } from 'longrein/testing';
import type { InsuranceRecord, Language } from './wording.ts';

type Brief = { language: Language; record: InsuranceRecord; policy: { rule: string } };

export const standIn = () =>
  scriptedModel(({ messages }) => {
    const { language, record, policy } = JSON.parse(messages.findLast(({ role }) => role === 'user')!.content) as Brief;
    const months = record.unpaidMonths;
    if (months.length === 0) return language === 'zh' ? '您的社保缴费正常。' : 'Your contributions are up to date.';
    return language === 'zh'
      ? `您有${months.length}个月未缴费：${months.join('、')}。${policy.rule}`
      : `Nothing was paid for ${months.join(', ')}. ${policy.rule}`;
  });
