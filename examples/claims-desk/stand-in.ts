// A scripted stand-in for a model. It reads the two invoices beside it, and knows a few phrases and nothing else.
import { type ScriptedReply, scriptedModel } from 'longrein/testing';

const calling = (name: string, args: object): ScriptedReply => ({ calls: [{ name, args }] });
const textOf = (messages: readonly { content: string }[]) => messages.map(({ content }) => content).join('\n');

function invoiceIn(text: string) {
  const after = (label: string) => new RegExp(`${label}: (.+)`).exec(text)?.[1];
  const seller = /\w+ (Roofing|Plumbing)/.exec(text)?.[0];
  return { seller, number: after('Invoice'), total: after('Total'), iban: after('Pay to') };
}

export const standIn = () =>
  scriptedModel(({ messages, tools }) => {
    const everything = textOf(messages);
    const { total, iban, ...invoice } = invoiceIn(everything);
    // Only the request to read an attachment comes without tools.
    if (tools.length === 0) return JSON.stringify({ ...invoice, total });

    const news = textOf(messages.slice(messages.findLastIndex((each) => each.role === 'assistant' && !each.by) + 1));
    const pay = (amount = '') =>
      calling('pay_claim', { ...invoice, iban, amount: Number(amount.replaceAll(/[^\d.]/g, '')) });
    if (/already/i.test(news)) return 'This invoice has been paid before.';
    if (news.includes('reference')) return 'Your claim has been paid.';
    if (news.includes('Withdrawn')) return 'I have withdrawn your claim.';
    if (news.includes('Please pay')) return pay(total);
    if (news.includes('Make it')) return pay(/Make it ([\d,]+)/.exec(news)?.[1]);
    if (news.includes('Forget it'))
      return calling('withdraw_request', { call: /.*Its id is (\w+)/s.exec(everything)?.[1] });
    if (news.includes('I want a person'))
      return calling('transfer_to_person', { reason: 'The customer wants a person.' });
    return news.includes('Thanks') ? 'You are welcome.' : 'Nothing was paid.';
  });
