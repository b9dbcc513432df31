/** The server's names for endings, failures and guards, each in English and Chinese. */

type Pairs = Record<string, [string, string]>;

export const OUTCOMES: Pairs = {
  ok: ["Done", "完成"],
  running: ["Running", "执行中"],
  waiting: ["Waiting", "等待中"],
  pending: ["Pending", "待定"],
  cut_short: ["Cut short", "被中断"],

  // A tool call
  unknown_tool: ["No such tool", "工具不存在"],
  not_allowed: ["Not allowed", "不允许"],
  invalid_arguments: ["Invalid arguments", "参数有误"],
  repeated_call: ["Repeated call", "重复调用"],
  denied: ["Denied", "已拒绝"],
  approval_expired: ["Approval expired", "确认已过期"],
  unavailable: ["Unavailable", "不可用"],
  timeout: ["Timed out", "超时"],
  tool_failed: ["Failed", "失败"],
  cancelled: ["Stopped", "已停止"],
  outcome_unknown: ["May have taken effect", "可能已生效"],

  // A run
  step_limit: ["Too many steps", "步数超限"],
  loop_detected: ["Stuck in a loop", "陷入循环"],
  budget_exceeded: ["Over budget", "预算超限"],
  quota_exceeded: ["Allowance used up", "今日用量已达上限"],
  deadline_exceeded: ["Out of time", "时间超限"],
  model_failed: ["Model failed", "模型出错"],
  content_refused: ["Content refused", "内容未通过审核"],
  incomplete: ["Not finished", "未完成"],
  task_failed: ["Gave up the task", "已放弃任务"],
  no_speech: ["No speech heard", "没有听到说话声"],
  audio_empty: ["Empty recording", "录音是空的"],
  audio_unreadable: ["Unreadable recording", "录音无法读取"],
  audio_too_long: ["Recording too long", "录音太长"],
  speech_failed: ["Speech recognition failed", "语音识别失败"],

  // A model call. `unreachable` covers a 5xx too, and the step's message says which it was.
  unreachable: ["Provider failed", "模型服务出错"],
  rate_limited: ["Rate limited", "被限流"],
  stalled: ["Reply stalled", "回复停滞"],
  cut: ["Reply broke off", "回复中断"],
  malformed: ["Malformed tool call", "工具调用格式有误"],
  empty: ["Empty reply", "回复为空"],
  call_as_text: ["Tool call written as text", "工具调用被写成了文字"],
  context_length: ["Prompt too long", "提示词太长"],
  unauthorized: ["Key or quota refused", "密钥或额度有问题"],
  rejected: ["Request rejected", "请求被拒绝"],
  not_ready: ["Model not ready", "模型未就绪"],
  circuit_open: ["Paused after repeated failures", "多次失败后已暂停"],
  worker_lost: ["Worker lost", "工作进程失联"],
  handed_over: ["Handed to another worker", "已交给其他工作进程"],

  // What a guard decided
  asked: ["Asked you", "已询问"],
  approved: ["Approved", "已批准"],
  edited: ["Edited", "已修改"],
  edit_refused: ["Edit refused", "修改被拒绝"],
  try_again: ["Retry", "重试"],
  give_up: ["Give up", "放弃"],
  trimmed: ["Trimmed", "已裁剪"],
  restored: ["Restored", "已恢复"],
  queued: ["Queued", "排队中"],
  steered: ["Joined the turn", "已并入本轮"],
  awaited: ["Awaited", "等待中"],
  repaired: ["Repaired", "已修复"],
  withheld: ["Answer withheld", "暂不作答"],
  written: ["Old turns summarised", "已为较早的对话生成摘要"],
  failed: ["Failed", "失败"],
  passed: ["Passed", "已通过"],
  replaced: ["Text replaced", "已替换文字"],
  refused: ["Refused", "未通过"],
  broke: ["The check broke", "检查出错"],
  left: ["The client left", "客户端已断开"],
  attached: ["A client came back", "客户端已重新连接"],

  // Why it did
  policy: ["Set to ask", "按规定"],
  untrusted: ["Outside content", "含外部内容"],
  repeat: ["Repeats an action", "重复操作"],
  address: ["Made-up address", "自拼地址"],
  client_left: ["The client had left", "客户端此前已断开"],
  quoted_json: ["JSON in quotes", "JSON 带有引号"],
  code_fence: ["JSON in a code block", "JSON 在代码块中"],
  extra_brackets: ["Extra brackets", "括号多余"],
};

export const GUARDS: Pairs = {
  known_tool: ["Tool name", "工具名"],
  stage: ["Stage", "阶段"],
  scopes: ["Scopes", "权限"],
  arguments: ["Arguments", "参数"],
  repeat: ["Repeat", "重复"],
  budget: ["Budget", "预算"],
  circuit: ["Circuit", "熔断"],
  order: ["Order", "顺序"],
  approval: ["Approval", "确认"],
  approver: ["Approver", "审批"],
  question: ["Question", "提问"],
  callback: ["Callback", "回调"],
  busy: ["Message", "消息"],
  input_check: ["Input check", "输入检查"],
  output_check: ["Output check", "输出检查"],
  provider: ["Provider", "模型服务"],
  context: ["Context", "上下文"],
  finish: ["Finish", "完成条件"],
  output: ["Output", "输出格式"],
  summary: ["Summary", "摘要"],
  stop: ["Stop", "停止"],
  late_result: ["Late result", "迟到的结果"],
  disconnect: ["Connection", "连接"],
};

export function inLanguage(pairs: Pairs, language: "en" | "zh"): Record<string, string> {
  return Object.fromEntries(Object.entries(pairs).map(([name, [en, zh]]) => [name, { en, zh }[language]]));
}
