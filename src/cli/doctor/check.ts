export interface Check {
  /** `Installation`, or `Node NAME`. */
  section: string;
  name: string;
  result: 'Ok' | 'Warning' | 'Failed';
  message: string;
}

export type CheckResult = Omit<Check, 'section'>;

export const passed = (name: string, message: string): CheckResult => ({ name, result: 'Ok', message });
export const warning = (name: string, message: string): CheckResult => ({ name, result: 'Warning', message });
export const failed = (name: string, message: string): CheckResult => ({ name, result: 'Failed', message });
