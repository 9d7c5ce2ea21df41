package android.system;

import java.util.ArrayList;
import java.util.List;

/** A stand-in for Android's class, which the library finds by its name. */
public final class Os {
  public static final List<String> CALLS = new ArrayList<>();

  private Os() {}

  public static void setenv(String name, String value, boolean overwrite) {
    CALLS.add(name + "=" + value);
  }
}
