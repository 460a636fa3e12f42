// Longrein stores its words about a wait in English. What a tool, a rule or a model wrote among them stays as it is.
import { COULD_NOT_FINISH, NOBODY_CAME, noticeOf } from '../../src/kernel/runtime/talk/notices.ts';
import { language } from '../words.ts';

const notice = (kind: Parameters<typeof noticeOf>[0]['kind'], confirm?: 'user') =>
  noticeOf({ kind, confirm, message: '' });

const SENTENCES: [english: RegExp | string, chinese: string][] = [
  [/^(\S+) needs approval before it runs\./, '$1 须经批准才能执行。'],
  [/^(\S+) needs confirmation before it runs\./, '$1 须经确认才能执行。'],
  [/(\S+) needs confirmation, since this session holds outside text: /, '此会话含有外部文本，因此 $1 须经确认：'],
  [' It has changed since it was last approved.', '它在上次批准后已有变更。'],
  [/^It is not known whether (\S+) took effect\. /, '$1 是否生效尚不确定。'],
  ['Its run ended before its callback came.', '运行在回调到达前已结束。'],
  [/^(\S+) needs the user to authorize "(.*)"\.$/, '$1 需要用户授权“$2”。'],
  [/^(\S+) asks: /, '$1 提问：'],
  [
    /^The run has made (\d+) tool calls\. Approve to allow (\d+) more\.$/,
    '此运行已调用工具 $1 次，批准后可再调用 $2 次。',
  ],
  [/^Step "(.*?)" failed: /, '步骤“$1”失败：'],
  [/^Step "(.*?)" sleeps\.$/, '步骤“$1”正在定时等待。'],
  [/^Step "(.*?)" waits for the signal "(.*)"\.$/, '步骤“$1”正在等待信号“$2”。'],
  [/^Started\.$/, '已开始。'],
  [
    /^(\d+) workers in a row died or froze in this run.*/,
    '连续 $1 个工作进程在此运行中崩溃或卡死。请在其日志中查找崩溃或内存不足的记录。批准则重试，拒绝则取消。',
  ],
  [
    /^This run was restored from a backup of (\S+)\. .*/,
    '此运行恢复自 $1 的备份，其后可能继续执行过，写入也可能已生效。请检查它写入的系统。批准则从备份继续，拒绝则取消。',
  ],
  [notice('approval', 'user'), '请先确认，我再继续。'],
  [notice('approval'), '此操作需要审批，有结果后会在这里通知你。'],
  [notice('unknown-outcome'), '无法确认操作是否成功。同事会去核实，在此期间请不要重试。'],
  [notice('escalation'), '操作未成功，已转交同事处理，有结果后会在这里通知你。'],
  [notice('review'), '需要同事先复核，有结果后会在这里通知你。'],
  [notice('transfer'), '正在为你转接同事，对方会在这里回复你。'],
  [notice('timer'), '仍在处理中，稍后会在这里回复你。'],
  [/^Please connect your (.*) account so that I can go on\.$/, '请先连接你的 $1 账户，我再继续。'],
  [NOBODY_CAME, '抱歉，目前没有同事有空。我可以继续在这里为你服务。'],
  [COULD_NOT_FINISH, '抱歉，未能完成，请重试。'],
];

/** A wait's message or notice, in the person's language. */
export const waitWords = (text: string): string =>
  language === 'zh' ? SENTENCES.reduce((so, [english, chinese]) => so.replace(english, chinese), text) : text;
