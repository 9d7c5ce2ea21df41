package onnxbake;

import java.util.Objects;

/** One message of a conversation. It is immutable. */
public final class Message {
  /** Who wrote a message. The order is that of the values of the graph's input {@code role}. */
  public enum Role {
    SYSTEM,
    USER,
    ASSISTANT
  }

  private final Role role;
  private final String content;

  /** Creates a message. A null, or a content with a lone surrogate, is refused. */
  public Message(Role role, String content) {
    if (role == null) {
      throw new InputException("role must not be null: give SYSTEM, USER or ASSISTANT");
    }
    Inputs.check("content", content);
    this.role = role;
    this.content = content;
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

  public Role role() {
    return role;
  }

  public String content() {
    return content;
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Message
        && role == ((Message) other).role
        && content.equals(((Message) other).content);
  }

  @Override
  public int hashCode() {
    return Objects.hash(role, content);
  }

  @Override
  public String toString() {
    return "Message[role=" + role + ", content=" + content + "]";
  }
}
