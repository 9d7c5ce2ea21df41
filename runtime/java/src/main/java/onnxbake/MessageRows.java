package onnxbake;

import static java.util.Collections.emptyList;
import static java.util.Comparator.comparingInt;
import static java.util.stream.Collectors.toList;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** Lays messages out as the rows of the inputs {@code text} and {@code role}. */
final class MessageRows {
  /** Each call of a tool has a row of its own, with this role. */
  private static final long CALL = 4;

  private final List<String> texts = new ArrayList<>();
  private final List<Long> roles = new ArrayList<>();

  private MessageRows() {}

  static Map<String, Object> of(List<Message> messages) {
    MessageRows rows = new MessageRows();
    boolean followsAssistant = false;
    for (Message message : withResultsInOrder(messages)) {
      // With no row of their own message, calls would join the assistant's message before them.
      if (!message.content().isEmpty() || message.toolCalls().isEmpty() || followsAssistant) {
        rows.add(message.role().ordinal(), message.content());
      }
      message.toolCalls().forEach(call -> rows.add(CALL, call.row()));
      followsAssistant = message.role() == Message.Role.ASSISTANT;
    }
    Map<String, Object> values = new HashMap<>();
    values.put("text", rows.texts.toArray(new String[0]));
    values.put("role", rows.roles.stream().mapToLong(Long::longValue).toArray());
    return values;
  }

  private void add(long role, String text) {
    roles.add(role);
    texts.add(text);
  }

  /** The graph has no ids, and pairs the results with the calls by their order. */
  private static List<Message> withResultsInOrder(List<Message> messages) {
    List<Message> ordered = new ArrayList<>(messages);
    for (int start = 0, end; start < ordered.size(); start = end + 1) {
      end = start;
      while (end < ordered.size() && ordered.get(end).role() == Message.Role.TOOL) {
        end++;
      }
      if (start < end) {
        sort(
            ordered.subList(start, end),
            start == 0 ? emptyList() : ordered.get(start - 1).toolCalls());
      }
    }
    return ordered;
  }

  private static void sort(List<Message> results, List<ToolCall> calls) {
    List<String> ids = calls.stream().map(ToolCall::id).collect(toList());
    if (ids.stream().allMatch(Objects::isNull)
        || results.stream().allMatch(result -> result.toolCallId() == null)) {
      return;
    }
    for (Message result : results) {
      if (!ids.contains(result.toolCallId())) {
        throw new InputException(
            "no call has the tool_call_id '"
                + result.toolCallId()
                + "': give each result the id of a call in the assistant's message before it");
      }
    }
    results.sort(comparingInt(result -> ids.indexOf(result.toolCallId())));
    for (int at = 0; at < results.size() && results.size() == ids.size(); at++) {
      if (!Objects.equals(ids.get(at), results.get(at).toolCallId())) {
        throw new InputException("two results have one tool_call_id: give each that of its call");
      }
    }
  }
}
