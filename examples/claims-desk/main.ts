// Usage: node examples/claims-desk/main.ts
import { createHarness } from 'longrein';
import { testClock } from 'longrein/testing';
import { claimsDesk } from './desk.ts';
import { customerOf, handlerOf } from './people.ts';

if (!process.env.LONGREIN_MODEL) console.log('LONGREIN_MODEL is not set, so a scripted stand-in plays the model.');

const clock = testClock({ now: '2030-01-31T09:00:00Z' });
const desk = claimsDesk({
  async pay({ insurer, amount }, idempotencyKey) {
    console.log(`  The bank pays ${amount} EUR for ${insurer}.`);
    return { reference: idempotencyKey };
  },
  tellCustomer: (customer, text) => console.log(`  To ${customer}: ${text}`),
  tellStaff: (insurer, text) => console.log(`  To the staff of ${insurer}: ${text}`),
});
await using harness = await createHarness({ ...desk, store: ':memory:', clock });

const [ana, ben] = [customerOf(harness, 'north', 'ana'), customerOf(harness, 'south', 'ben')];
const [sam, kim] = [handlerOf(harness, 'north', 'sam'), handlerOf(harness, 'north', 'kim')];
const lee = handlerOf(harness, 'south', 'lee');

console.log('\nAna uploads an invoice for 7,200 EUR, confirms the payment, and says thanks.');
await ana.write('Please pay this.', 'roof.txt');
await ana.confirm();
await ana.write('Thanks!');

console.log('\nShe changes her mind, and claims only 6,000 EUR.');
await ana.write('Make it 6,000, I will pay for the beam myself.');
await ana.confirm();

console.log('\nSam approves. Four hours later there is a reminder, and Kim approves too.');
await sam.approveOldest();
await clock.advance('4h');
await kim.approveOldest();

console.log('\nIn February, Ben claims 900 EUR from the other insurer, and asks for a person.');
await clock.advance('1d');
await ben.write('Please pay this.', 'pipe.txt');
await ben.confirm();
await ben.write('I want a person.');

console.log('\nLee takes over, answers, approves, and hands the conversation back.');
await lee.api.sessions.hold(ben.session, { user: ben.user });
await lee.api.sessions.say(ben.session, { user: ben.user, text: 'Lee here. I am approving your claim now.' });
await lee.approveOldest();
await lee.api.sessions.release(ben.session, { user: ben.user });

console.log('\nWhat the model has cost, in USD:');
console.table(await harness.usage({ by: ['tenant', 'month'] }), ['tenant', 'month', 'runs', 'cost']);
