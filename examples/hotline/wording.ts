export type Language = 'zh' | 'en';

export type InsuranceRecord = { recordId: string; scheme: string; employer: string; unpaidMonths: string[] };

/** Made up: no district has the code 110199, though the check digit is right. */
export const ID_NUMBER = '110199199003071239';

export const WORDING = {
  zh: {
    sample: `我的身份证号是${ID_NUMBER}，单位好像没给我缴社保，请帮我查一下。`,
    complaint: ({ employer, unpaidMonths }: InsuranceRecord) =>
      `${employer}未缴纳${unpaidMonths.join('、')}的社会保险费。`,
    confirmation: (complaintId: string) => `您的投诉已受理，编号${complaintId}。`,
  },
  en: {
    sample: `My id number is ${ID_NUMBER}. I think my employer has not paid my social insurance. Can you check?`,
    complaint: ({ employer, unpaidMonths }: InsuranceRecord) =>
      `${employer} paid no social insurance for ${unpaidMonths.join(', ')}.`,
    confirmation: (complaintId: string) => `Your complaint has been received. Its number is ${complaintId}.`,
  },
};
