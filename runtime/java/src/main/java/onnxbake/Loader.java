package onnxbake;

import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import ai.onnxruntime.OrtSession.SessionOptions;
import java.io.Closeable;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.net.URISyntaxException;
import java.net.URL;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.logging.Level;
import java.util.logging.Logger;

/** Makes one {@link Session}, and holds what must live as long as that does. */
final class Loader implements AutoCloseable {
  private static final String DATA_FOLDER = "session.model_external_initializers_file_folder_path";

  /** What errors call the bundle. */
  private final String name;

  private final OpenOptions options;
  private final List<Closeable> held = new ArrayList<>();

  /** The caller's own, or else null until they are made from {@link #options}. */
  private SessionOptions settings;

  /** Whether the caller has had a hand in the settings, which must then be tried. */
  private final boolean areCustom;

  /** It is null unless the session maps a file that others can write to. */
  private WriteGuard guard;

  /**
   * The bytes of a bundle within another file. With some settings, the session reads them later.
   */
  private ByteBuffer modelBytes;

  /** The file or the folder that ONNX Runtime has to find by its name, if there is one. */
  private String lookedUp = "";

  private Loader(String name, OpenOptions options, SessionOptions settings) {
    this.name = name;
    this.options = options;
    this.settings = settings;
    this.areCustom = settings != null || options.hasSetup();
  }

  static Session open(String path, OpenOptions options) {
    Loader loader = new Loader(path, options, null);
    return loader.finish(() -> loader.load(FilePart.whole(existing(path)), true));
  }

  /** The settings are the caller's and may not be changed, so the weights cannot be mapped. */
  static Session open(String path, SessionOptions settings) {
    OpenOptions copying = new OpenOptions().withWeights(OpenOptions.Weights.COPIED);
    Loader loader = new Loader(path, copying, Objects.requireNonNull(settings, "options"));
    return loader.finish(() -> loader.load(FilePart.whole(existing(path)), true));
  }

  static Session open(String path, long offset, long length, OpenOptions options) {
    Loader loader = new Loader("the entry at byte " + offset + " of " + path, options, null);
    return loader.finish(() -> loader.load(part(existing(path), offset, length), true));
  }

  static Session open(InputStream stream, String name, OpenOptions options) {
    Loader loader = new Loader(name, options, null);
    return loader.finish(() -> loader.loadCopy(stream));
  }

  static Session openResource(String name, OpenOptions options) {
    URL url = resource(name.startsWith("/") ? name.substring(1) : name);
    try {
      if (url.getProtocol().equals("file")) {
        return open(new File(url.toURI()).getPath(), options);
      }
      try (InputStream stream = url.openStream()) {
        return open(stream, "the resource " + name, options);
      }
    } catch (IOException | URISyntaxException error) {
      throw new BundleException("cannot read " + url + ": " + error.getMessage(), error);
    }
  }

  /** Throws if the mapped weights are no longer those that were loaded. */
  void checkUnchanged() {
    if (guard != null) {
      guard.check();
    }
  }

  @Override
  public void close() {
    for (Closeable each : held) {
      try {
        each.close();
      } catch (IOException error) {
        Logger.getLogger("onnxbake").log(Level.WARNING, "cannot clean up after " + name, error);
      }
    }
    modelBytes = null;
  }

  private interface Loading {
    Session load() throws IOException, OrtException;
  }

  /** Returns the session. If that fails, nothing stays open, and the error is one of ours. */
  private Session finish(Loading loading) {
    boolean isOpen = false;
    try {
      Telemetry.apply(
          options.keepsTelemetry,
          System.getenv(Telemetry.VARIABLE),
          () -> OrtEnvironment.getEnvironment().setTelemetry(false));
      prepareSettings();
      Session session = loading.load();
      isOpen = true;
      return session;
    } catch (IOException error) {
      String problem = "cannot read " + error.getMessage();
      throw new BundleException(problem + ": check its permissions", error);
    } catch (OrtException error) {
      throw Failures.ofOpening(name, lookedUp, error);
    } finally {
      if (!isOpen) {
        close();
      }
    }
  }

  private void prepareSettings() throws OrtException {
    OrtEnvironment.getEnvironment(); // It must precede the options.
    if (settings != null) {
      return;
    }
    settings = new SessionOptions();
    held.add(settings::close); // They own any library of operators that the caller registers.
    options.applyTo(settings);
  }

  private Session loadCopy(InputStream stream) throws IOException, OrtException {
    TemporaryCopy copy = new TemporaryCopy(stream, name);
    held.add(copy);
    Session session = load(FilePart.whole(copy.file), false);
    copy.deleteIfAllowed();
    return session;
  }

  /** It closes {@code part}. That {@code isShared} unless it is a temporary copy of our own. */
  private Session load(FilePart part, boolean isShared) throws IOException, OrtException {
    try (FilePart open = part) {
      return load(new BundleFile(open, name, options.checksContent), open, isShared);
    }
  }

  private Session load(BundleFile bundle, FilePart part, boolean isShared)
      throws IOException, OrtException {
    if (DataFile.isNeededBy(bundle) && !(isShared && part.isWhole())) {
      throw new BundleException(
          name + " keeps its weights in a second file: open it by its path, with that beside it");
    }
    if (bundle.metadata != null) {
      refuseKnownFaults(bundle.metadata);
    }
    if (areCustom) {
      ProviderTrial.check(settings, ProviderTrial.otherProviders());
    }
    OrtSession loaded =
        DataFile.isNeededBy(bundle) ? withDataFile(bundle) : alone(bundle, part, isShared);
    held.add(0, () -> closeSession(loaded));
    bundle.checkNotReplaced();
    Metadata metadata = bundle.metadata;
    if (metadata == null) {
      String json = loaded.getMetadata().getCustomMetadata().get(Metadata.KEY);
      metadata = new Metadata(name, json, part.length);
      refuseKnownFaults(metadata);
    }
    PromptCache prompts = new PromptCache(options.promptCacheBytes(metadata.bytes));
    return new Session(loaded, metadata, this, options.gatheredTexts, prompts);
  }

  private void refuseKnownFaults(Metadata metadata) {
    String version = OrtEnvironment.getEnvironment().getVersion();
    boolean prepacks = !"1".equals(settings.getConfigEntries().get(OpenOptions.NO_PREPACKING));
    new KnownFaults(KnownFaults.table(), version, System.getProperty("os.arch"))
        .check(name, metadata, prepacks, () -> !areCustom || FoldingTrial.passes(settings));
  }

  /** ONNX Runtime copies the bundle's own file, but always maps a data file. */
  private OrtSession withDataFile(BundleFile bundle) throws IOException, OrtException {
    DataFile data = new DataFile(bundle, options.checksContent);
    guard(FilePart.whole(data.file), data.checksum);
    return byPath(data.model);
  }

  private OrtSession alone(BundleFile bundle, FilePart part, boolean isShared)
      throws IOException, OrtException {
    File real = bundle.file.getCanonicalFile();
    boolean mayMap = options.weights != OpenOptions.Weights.COPIED;
    byte[] model = mayMap ? MappedModel.referringTo(part, real) : null;
    if (model == null) {
      return part.isWhole() ? byPath(bundle.file) : fromBytes(part);
    }
    if (isShared) {
      guard(FilePart.of(real, part.start, part.length), bundle.checksum);
    }
    lookedUp = real.getParent();
    settings.addConfigEntry(DATA_FOLDER, lookedUp);
    return OrtEnvironment.getEnvironment().createSession(model, settings);
  }

  private OrtSession byPath(File model) throws OrtException {
    lookedUp = model.getPath();
    return OrtEnvironment.getEnvironment().createSession(lookedUp, settings);
  }

  private OrtSession fromBytes(FilePart part) throws IOException, OrtException {
    modelBytes = part.mapped();
    return OrtEnvironment.getEnvironment().createSession(modelBytes, settings);
  }

  private void guard(FilePart mapped, Checksum stored) throws IOException {
    held.add(mapped);
    guard = new WriteGuard(mapped, stored, options.checksContent);
  }

  private static void closeSession(OrtSession session) throws IOException {
    try {
      session.close();
    } catch (OrtException error) {
      throw new IOException(error);
    }
  }

  private static File existing(String path) {
    if (!new File(path).isFile()) {
      throw new BundleException(path + " is not a file: check the path, or " + Failures.BUILD);
    }
    return new File(path);
  }

  private static FilePart part(File file, long offset, long length) throws IOException {
    if (offset < 0 || length <= 0 || length > file.length() - offset) {
      String range = length + " bytes from byte " + offset;
      throw new InputException(
          file
              + " has "
              + file.length()
              + " bytes, so it holds no "
              + range
              + ": give the offset and the length of an entry of that file");
    }
    if (length > Integer.MAX_VALUE) {
      throw new InputException(
          "no bundle has " + length + " bytes in one file: give the length of its entry alone");
    }
    return FilePart.of(file, offset, length);
  }

  private static URL resource(String name) {
    ClassLoader context = Thread.currentThread().getContextClassLoader();
    URL url = context == null ? null : context.getResource(name);
    if (url == null) {
      url = Loader.class.getResource("/" + name);
    }
    if (url == null) {
      String cure = "put it under src/main/resources, and give its path from there";
      throw new BundleException(name + " is not on the classpath: " + cure);
    }
    return url;
  }
}
