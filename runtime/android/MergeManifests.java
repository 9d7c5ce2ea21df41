import com.android.manifmerger.ManifestMerger2;
import com.android.manifmerger.MergingReport;
import com.android.utils.StdLogger;
import java.io.File;

/**
 * {@code MergeManifests APP LIBRARY} prints the manifest that Gradle's merger makes of the two.
 * That merger's own command cannot drop the elements that are marked for removal.
 */
class MergeManifests {
  public static void main(String[] paths) throws Exception {
    var log = new StdLogger(StdLogger.Level.WARNING);
    MergingReport report =
        ManifestMerger2.newMerger(new File(paths[0]), log, ManifestMerger2.MergeType.APPLICATION)
            .addLibraryManifest(new File(paths[1]))
            .withFeatures(ManifestMerger2.Invoker.Feature.REMOVE_TOOLS_DECLARATIONS)
            .merge();
    if (report.getResult().isError()) {
      throw new IllegalStateException(report.getReportString());
    }
    System.out.print(report.getMergedDocument(MergingReport.MergedManifestKind.MERGED));
  }
}
