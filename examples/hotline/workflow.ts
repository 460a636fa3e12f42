import { defineWorkflow } from 'longrein';
import { type InsuranceRecord, type Language, WORDING } from './wording.ts';

export type Call = { ticket: string; language: Language; idNumber: string; said: string };

type Filed = { complaintId: string };

const hasId = (filed: Filed): boolean => Boolean(filed.complaintId);

export const hotline = defineWorkflow({
  name: 'hotline',
  version: 1,
  async run(flow, { ticket, language, idNumber, said }: Call) {
    const record = await flow.tool<InsuranceRecord>('record', 'look_up_insurance', { idNumber });
    const policy = await flow.tool('policy', 'read_policy', { scheme: record.scheme, language });
    // The model only words the advice. Whether a complaint is filed follows from the record.
    const advice = await flow.agent('advice', 'adviser', { language, said, record, policy });
    if (record.unpaidMonths.length === 0) return { advice };

    const words = WORDING[language];
    const complaint = { ticket, recordId: record.recordId, text: words.complaint(record) };
    const { complaintId } = await flow.tool<Filed>('complaint', 'file_complaint', complaint, {
      check: hasId,
      fallback: { tool: 'register_by_sms', args: complaint, check: hasId },
    });

    const message = { ...complaint, text: words.confirmation(complaintId) };
    await flow.tool('confirmation', 'send_sms', message, { fallback: { tool: 'push_to_app', args: message } });
    return { advice, complaintId, confirmation: message.text };
  },
});
