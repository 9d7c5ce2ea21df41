package onnxbake;

/** Lets the tests of an adapter see what it leaves in a bundle's prompt cache. */
public final class KeptPrompts {
  private KeptPrompts() {}

  /** Returns the bytes that the cache holds after these calls, if it was empty before them. */
  public static long after(Bundle bundle, Runnable... calls) {
    bundle.session.prompts.clear();
    for (Runnable call : calls) {
      call.run();
    }
    return bundle.session.prompts.bytes();
  }
}
