import { DayPicker } from 'react-day-picker';
import { enGB } from 'react-day-picker/locale/en-GB';
import { zhCN } from 'react-day-picker/locale/zh-CN';
import { language } from '../words.ts';
import 'react-day-picker/style.css';

// Swedish writes dates as ISO 8601 does.
const dateOf = (date?: Date): string => date?.toLocaleDateString('sv') ?? '';

export default function Calendar(props: {
  from?: Date;
  to?: Date;
  onChange: (days: { from: string; to: string }) => void;
}) {
  return (
    <DayPicker
      mode="range"
      fixedWeeks
      locale={language === 'zh' ? zhCN : enGB}
      defaultMonth={props.from}
      selected={{ from: props.from, to: props.to }}
      onSelect={(range) => props.onChange({ from: dateOf(range?.from), to: dateOf(range?.to) })}
    />
  );
}
