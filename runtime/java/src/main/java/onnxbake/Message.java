package onnxbake;

import static java.util.Collections.emptyList;
import static java.util.Collections.unmodifiableList;

import java.util.List;
import java.util.Objects;

/** One message of a conversation. It is immutable. */
public final class Message {
  /** Who wrote a message. The order is that of the values of the graph's input {@code role}. */
  public enum Role {
    SYSTEM,
    USER,
    ASSISTANT,
    TOOL
  }

  private final Role role;
  private final String content;
  private final List<ToolCall> toolCalls;
  private final String toolCallId;

  /** Creates a message. A null, or a content with a lone surrogate, is refused. */
  public Message(Role role, String content) {
    this(role, content, emptyList(), null);
  }

  private Message(Role role, String content, List<ToolCall> toolCalls, String toolCallId) {
    if (role == null) {
      throw new InputException("role must not be null: give SYSTEM, USER, ASSISTANT or TOOL");
    }
    Inputs.check("content", content);
    this.role = role;
    this.content = content;
    this.toolCalls = toolCalls;
    this.toolCallId = toolCallId;
  }

  /** Returns a system message, which replaces the one that the bundle was baked with. */
  public static Message system(String content) {
    return new Message(Role.SYSTEM, content);
  }

  public static Message user(String content) {
    return new Message(Role.USER, content);
  }

  public static Message assistant(String content) {
    return new Message(Role.ASSISTANT, content);
  }

  /** Returns an assistant's turn that ends with calls. Its content may be empty. */
  public static Message assistant(String content, List<ToolCall> toolCalls) {
    List<ToolCall> calls = Signature.checkedCopy("toolCalls", toolCalls);
    return new Message(Role.ASSISTANT, content, unmodifiableList(calls), null);
  }

  /**
   * Returns a tool's result. The results follow the assistant's turn, in the order of its calls.
   */
  public static Message tool(String content) {
    return new Message(Role.TOOL, content);
  }

  /** Returns the result of the call with this {@link ToolCall#id id}. Those may be in any order. */
  public static Message tool(String content, String toolCallId) {
    return new Message(Role.TOOL, content, emptyList(), toolCallId);
  }

  public Role role() {
    return role;
  }

  public String content() {
    return content;
  }

  /** The calls of an assistant's turn. The list cannot be changed. */
  public List<ToolCall> toolCalls() {
    return toolCalls;
  }

  /** The id of the call that this is the result of, or null. */
  public String toolCallId() {
    return toolCallId;
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Message
        && role == ((Message) other).role
        && content.equals(((Message) other).content)
        && toolCalls.equals(((Message) other).toolCalls)
        && Objects.equals(toolCallId, ((Message) other).toolCallId);
  }

  @Override
  public int hashCode() {
    return Objects.hash(role, content, toolCalls, toolCallId);
  }

  @Override
  public String toString() {
    String calls = toolCalls.isEmpty() ? "" : ", toolCalls=" + toolCalls;
    return "Message[role=" + role + ", content=" + content + calls + "]";
  }
}
